//! Plain HTTP requests, and pairing a device as its browser would.

use std::{io::Write, net::TcpStream};

use super::{Broker, PATIENCE, Peer, Value, json};

#[derive(Debug)]
pub struct HttpReply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Broker {
    /// `request` is a method and a path.
    pub fn http(&self, request: &str, headers: &[(&str, &str)]) -> HttpReply {
        let mut text = format!("{request} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n", self.address());
        for (name, value) in headers {
            text += &format!("{name}: {value}\r\n");
        }
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{text}\r\n").as_bytes()).unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        HttpReply {
            status: head[9..12].parse().unwrap(),
            headers: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    pub fn redeem(&self, code: &str) -> HttpReply {
        self.http("POST /sign-in", &[("Authorization", &format!("Bearer {code}"))])
    }

    /// A new device's token. The broker needs a `--public-url`.
    #[track_caller]
    pub fn pair(&self, args: Value) -> String {
        let reply = self.redeem(code_of(&self.user().ok("device_pair", args)));
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body
    }

    pub fn device(&self, token: &str) -> Peer {
        Peer::websocket(&self.url, token).greeting(json!({"role": "user"}))
    }
}

/// The code in an invitation's link.
pub fn code_of(invitation: &Value) -> &str {
    invitation["link"].as_str().unwrap().split_once("#code=").unwrap().1
}
