//! The mesh: a remote append, and what each instance costs as there are more.

use std::{io::Write, net::TcpStream, thread::sleep, time::Duration};

use crate::{
    fan_out::latencies,
    measure::*,
    subscriber::{Subject, Subscriber},
    support::{Broker, FakeSession, Nats, Scratch, Value, json, sid},
};

pub(crate) fn run() {
    let nats = Nats::start("");
    let [local, remote] = medians(5, || {
        let (near, far) = (Scratch::new(), Scratch::new());
        let follower = near.serve_in_mesh("near", nats.address("nats"), &[]);
        let subject = Subject::served_by(far.serve_in_mesh("far", nats.address("nats"), &[]), far);
        follower.sees(2);
        let local = median(latencies(&subject, vec![subject.subscriber()], 1000));
        [local, median(latencies(&subject, vec![Subscriber::of(&follower)], 1000))]
    });
    report_times("A remote append, median", "local", [remote, local]);

    let [few, many] = [5, 50].map(cost_per_instance);
    report(
        "Idle traffic for each of 50 instances",
        &format!("{:.0} B/s", many[0]),
        &format!("of 5 {:.0} B/s", few[0]),
        many[0] / few[0],
        "x",
    );
    report(
        "Memory for each of 50 instances",
        &format!("{:.1} MB", many[1]),
        &format!("of 5 {:.1} MB", few[1]),
        many[1] / few[1],
        "x",
    );
}

/// Bytes a second received, and megabytes resident, with a session on each and one dashboard open.
fn cost_per_instance(count: usize) -> [f64; 2] {
    const WATCHED: Duration = Duration::from_secs(10);
    let nats = Nats::start("http: \"127.0.0.1:-1\"");
    let homes: Vec<Scratch> = (0..count).map(|_| Scratch::new()).collect();
    let _sessions: Vec<FakeSession> =
        (0..).zip(&homes).map(|(number, home)| FakeSession::start(home, &sid(number))).collect();
    let brokers: Vec<Broker> = (0..)
        .zip(&homes)
        .map(|(number, home): (u32, _)| home.serve_in_mesh(&format!("m{number}"), nats.address("nats"), &[]))
        .collect();
    brokers.iter().for_each(|broker| broker.sees(count));
    let mut dashboard = brokers[0].user();
    dashboard.ok("topic_subscribe", json!({"topic": "sessions"}));
    (0..count).for_each(|_| assert_eq!(dashboard.frame("sessions")["snapshot"], true));

    let delivered = || {
        let mut stream = TcpStream::connect(nats.address("monitoring")).unwrap();
        stream.write_all(b"GET /varz HTTP/1.0\r\n\r\n").unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap()["out_bytes"]
            .as_f64()
            .unwrap()
    };
    let before = delivered();
    sleep(WATCHED);
    [
        (delivered() - before) / WATCHED.as_secs_f64() / count as f64,
        median(brokers.iter().map(|it| megabytes(&it.child, "VmRSS"))),
    ]
}
