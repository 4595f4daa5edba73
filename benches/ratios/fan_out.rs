//! Delivering lines, beside nats-server's WebSocket listener.

use tokio::io::AsyncReadExt;

use crate::{
    measure::*,
    subscriber::{Subject, Subscriber},
};

const BATCH: usize = 50;

fn lines_per_second(subject: &Subject, subscribers: usize, lines: usize) -> f64 {
    let subscribers: Vec<Subscriber> = (0..subscribers).map(|_| subject.subscriber()).collect();
    let (deliveries, batch) = (subscribers.len() * lines, subject.batch(BATCH));
    // On every core, since one thread cannot read as fast as a broker writes.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_io().build().unwrap();
    let mut readers = tokio::task::JoinSet::new();
    for Subscriber { socket, mut counter } in subscribers {
        socket.set_nonblocking(true).unwrap();
        let read = async move {
            let (mut socket, mut buffer) =
                (tokio::net::TcpStream::from_std(socket).unwrap(), vec![0; 64 << 10]);
            while counter.lines < lines {
                let len = socket.read(&mut buffer).await.unwrap();
                counter.take(&buffer[..len]);
            }
            assert_eq!(counter.lines, lines);
        };
        readers.spawn_on(read, runtime.handle());
    }
    let mut publisher = subject.publisher.try_clone().unwrap();
    let took = seconds(|| {
        std::thread::spawn(move || {
            (0..lines / BATCH).for_each(|_| std::io::Write::write_all(&mut publisher, &batch).unwrap())
        });
        runtime.block_on(readers.join_all());
    });
    deliveries as f64 / took
}

pub(crate) fn saturated() {
    let [ours, nats] =
        medians(5, || [Subject::ours, Subject::nats].map(|start| lines_per_second(&start(), 100, 30_000)));
    let rate = |rate: f64| format!("{:.2} M lines/s", rate / 1e6);
    report(
        "Saturated fan-out, 100 subscribers",
        &rate(ours),
        &format!("nats {}", rate(nats)),
        ours / nats,
        "x",
    );
}

/// Decoding happens once for all subscribers, so entries should go out nearly as fast as lines.
pub(crate) fn conversation() {
    let subjects = [Subject::our_conversation, Subject::ours];
    let [entries, lines] = medians(5, || subjects.map(|start| lines_per_second(&start(), 100, 30_000)));
    report(
        "Saturated conversation fan-out, 100 subscribers",
        &format!("{:.2} M entries/s", entries / 1e6),
        &format!("raw {:.2} M lines/s", lines / 1e6),
        entries / lines,
        "x",
    );
    let [entry, line] = medians(5, || {
        subjects.map(|start| {
            let subject = start();
            median(latencies(&subject, (0..100).map(|_| subject.subscriber()).collect(), 500))
        })
    });
    let anchor = format!("raw {}", ms(line));
    report("One entry to 100, median", &ms(entry), &anchor, entry / line, "x the time");
}

/// The time until the last subscriber has each line.
pub(crate) fn latencies(subject: &Subject, mut subscribers: Vec<Subscriber>, lines: usize) -> Vec<f64> {
    let line = subject.batch(1);
    let deliver = |count| {
        pause();
        seconds(|| {
            subject.publish(&line);
            subscribers.iter_mut().for_each(|subscriber| subscriber.await_lines(count));
        })
    };
    (1..=lines).map(deliver).collect()
}

pub(crate) fn one_line_at_a_time() {
    const LINES: usize = 1500;
    for count in [1, 100] {
        let mut slowest: f64 = 0.0;
        let [ours, our_cpu, nats, nats_cpu] = medians(5, || {
            let [ours, nats] = [Subject::ours, Subject::nats].map(|start| {
                let subject = start();
                let (subscribers, before) =
                    ((0..count).map(|_| subject.subscriber()).collect(), cpu_seconds(subject.process()));
                (
                    latencies(&subject, subscribers, LINES),
                    (cpu_seconds(subject.process()) - before) / (LINES * count) as f64,
                )
            });
            slowest = ours.0.iter().copied().fold(slowest, f64::max);
            [median(ours.0), ours.1, median(nats.0), nats.1]
        });
        report(
            &format!("One line to {count}, median"),
            &ms(ours),
            &format!("nats {}", ms(nats)),
            ours / nats,
            "x the time",
        );
        if count > 1 {
            let micros = |seconds: f64| format!("{:.1} µs", seconds * 1e6);
            report(
                "CPU for each delivery",
                &micros(our_cpu),
                &format!("nats {}", micros(nats_cpu)),
                our_cpu / nats_cpu,
                "x",
            );
            report("The slowest line", &ms(slowest), "a sweep 2000 ms", slowest / 2.0, "x");
        }
    }
}
