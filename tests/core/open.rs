//! The owner's token goes to nobody but the broker and the owner's browser.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
};

use crate::support::*;

fn open_with(scratch: &Scratch, script: &str) -> Ran {
    let browser = scratch.write("my browser", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o700)).unwrap();
    Ran::of(scratch.ccmsg(&["open"]).env("BROWSER", format!("no-such-browser:{}", browser.display())))
}

/// The whole HTTP reply.
fn sign_in(broker: &Broker, code: &str, origin: &str) -> String {
    let mut stream = TcpStream::connect(broker.address()).unwrap();
    let headers = format!("Host: {}\r\nOrigin: {origin}\r\nAuthorization: Bearer {code}", broker.address());
    write!(stream, "POST /sign-in HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn the_browser_gets_an_http_link_with_a_code_that_works_once() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let page = format!("http://{}", broker.address());
    assert_eq!(open_with(&scratch, "printf %s \"$*\" > opened").ok(), format!("Opened {page}/\n"));
    let link = fs::read_to_string(scratch.home.join("opened")).unwrap();
    let code = link.strip_prefix(&format!("{page}/#code=")).unwrap();
    assert_ne!(code, broker.token);

    assert_eq!(
        Peer::handshake(&broker.url, &[("Authorization", &format!("Bearer {code}"))]).err(),
        Some(401)
    );
    assert!(sign_in(&broker, code, "http://elsewhere.example").starts_with("HTTP/1.1 403"));
    assert!(sign_in(&broker, code, &page).ends_with(&broker.token));
    assert!(sign_in(&broker, code, &page).starts_with("HTTP/1.1 401"));
    broker.session(&sid(1)).refused("sign_in_code_create", json!({}), "forbidden");
}

#[test]
fn a_browser_that_fails_is_not_called_opened() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let ran = open_with(&scratch, "exit 7");
    assert!(ran.out.is_empty() && ran.err.contains("/#code=") && !ran.err.contains(&broker.token), "{ran:?}");
    assert!(ran.err.contains("no-such-browser is not installed"), "{ran:?}");
    ran.fails(4, "my browser failed with exit code 7");
}

#[test]
fn the_next_holder_of_a_killed_brokers_port_is_never_called() {
    let scratch = Scratch::new();
    for state in ["short".to_owned(), format!("{}/state", "d".repeat(120))] {
        let serve = ["serve", "--json", "--listen", "127.0.0.1:0", "--state-dir", &state];
        let mut broker = Child::spawn(&mut scratch.ccmsg(&serve));
        let started: Value = serde_json::from_str(&broker.line().unwrap()).unwrap();
        // From here the path is short, however long it is from the root.
        let mut from_inside = scratch.ccmsg(&["ls", "--state-dir", "."]);
        Ran::of(from_inside.current_dir(scratch.home.join(&state))).ok();
        broker.kill();

        let stranger =
            TcpListener::bind(started["endpoint"].as_str().unwrap().split('/').nth(2).unwrap()).unwrap();
        stranger.set_nonblocking(true).unwrap();
        for (command, token) in [("ls", ""), ("open", ""), ("ls", "an-agent-token")] {
            Ran::of(scratch.ccmsg(&[command, "--state-dir", &state]).env("CCMSG_TOKEN", token))
                .fails(3, "no broker");
        }
        assert_eq!(stranger.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}
