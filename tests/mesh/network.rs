//! What stands between brokers: a cable that can be cut, and a stranger on the NATS server.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use crate::support::PATIENCE;

/// A TCP relay. While it is cut nothing passes and nothing is closed, as in a real partition.
pub(crate) struct Cable {
    pub address: String,
    is_cut: Arc<(Mutex<bool>, Condvar)>,
    bytes_per_second: Arc<AtomicU32>,
}

impl Cable {
    pub(crate) fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        // Loopback's buffers would hold seconds of a slow cable's traffic.
        rustix::net::sockopt::set_socket_recv_buffer_size(&listener, 64 << 10).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let cable = Self { address, is_cut: Arc::default(), bytes_per_second: Arc::new(u32::MAX.into()) };
        let (target, is_cut, speed) =
            (target.to_owned(), cable.is_cut.clone(), cable.bytes_per_second.clone());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
                {
                    let (is_cut, speed) = (is_cut.clone(), speed.clone());
                    thread::spawn(move || {
                        let mut buffer = vec![0; 64 << 10];
                        while let Ok(len @ 1..) = from.read(&mut buffer) {
                            drop(is_cut.1.wait_while(is_cut.0.lock().unwrap(), |is_cut| *is_cut));
                            thread::sleep(Duration::from_secs(len as u64) / speed.load(Relaxed));
                            let _ = to.write_all(&buffer[..len]);
                        }
                        to.shutdown(Shutdown::Write)
                    });
                }
            }
        });
        cable
    }

    pub(crate) fn slow_to(&self, bytes_per_second: u32) {
        self.bytes_per_second.store(bytes_per_second, Relaxed);
    }

    pub(crate) fn set_cut(&self, is_cut: bool) {
        *self.is_cut.0.lock().unwrap() = is_cut;
        self.is_cut.1.notify_all();
    }
}

/// Has access to NATS, and no mesh key.
pub(crate) struct Stranger(BufReader<TcpStream>);

impl Stranger {
    pub(crate) fn listening(address: &str) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(b"CONNECT {\"verbose\":false,\"echo\":false,\"protocol\":1}\r\nSUB > 1\r\n")
            .unwrap();
        let mut stranger = Self(BufReader::new(stream));
        stranger.overheard();
        stranger
    }

    /// The subject and payload of every message since the last call.
    pub(crate) fn overheard(&mut self) -> Vec<(String, Vec<u8>)> {
        self.0.get_mut().write_all(b"PING\r\n").unwrap();
        let mut messages = Vec::new();
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["PONG"] => return messages,
                ["MSG", subject, .., len] => {
                    let mut payload = vec![0; len.parse::<usize>().unwrap() + 2];
                    self.0.read_exact(&mut payload).unwrap();
                    messages.push((subject.to_owned(), payload[..payload.len() - 2].to_vec()));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn publish(&mut self, subject: &str, payload: &[u8]) {
        self.0
            .get_mut()
            .write_all(
                &[format!("PUB {subject} {}\r\n", payload.len()).as_bytes(), payload, b"\r\n"].concat(),
            )
            .unwrap();
    }
}
