//! The mesh key, and getting into NATS.

use std::fs;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use nkeys::KeyPair;

use crate::{
    fleet::Fleet,
    network::Stranger,
    support::{records::*, *},
};

#[test]
fn there_is_no_mesh_without_a_key_and_one_command_makes_one() {
    let scratch = Scratch::new();
    let serve = ["serve", "--listen", "127.0.0.1:0", "--nats", "nats://127.0.0.1:1"];
    scratch.run(&serve).fails(2, "ccmsg mesh-key");
    Ran::of(scratch.ccmsg(&serve).env("CCMSG_MESH_KEY", "abc")).fails(2, "64 hex digits");
    assert_ne!(scratch.run(&["mesh-key"]).ok(), scratch.run(&["mesh-key"]).ok());
    scratch.run(&["mesh-key", ".config/ccmsg/mesh.key"]).ok();
    scratch.run(&["mesh-key", ".config/ccmsg/mesh.key"]).fails(4, "exists");

    // With NATS down, the broker still serves its own sessions.
    scratch
        .write(".config/ccmsg/config.toml", "nats = \"nats://127.0.0.1:1\"\nmesh-key-file = \"mesh.key\"\n");
    assert_eq!(scratch.serve().user().ok("instance_ping", json!({}))["network"], "offline");
}

#[test]
#[ignore = "needs nats-server"]
fn access_to_nats_alone_reads_nothing_and_replays_nothing() {
    let mut fleet = Fleet::start();
    let mut stranger = Stranger::listening(fleet.nats.address("nats"));
    let _session = FakeSession::running(&fleet.homes[1], &sid(1), "", &[("SECRET", "hunter2")]);
    fleet.homes[1].transcript(&sid(1)).add([prompt("hunter2")]);
    let mut user = fleet.brokers[0].user();
    user.ok("transcript_read", json!({"sid": sid(1)}));
    user.ok("session_env_read", json!({"sid": sid(1)}));
    let overheard = stranger.overheard();
    let everything: String = overheard
        .iter()
        .map(|(subject, payload)| format!("{subject}{}", String::from_utf8_lossy(payload)))
        .collect();
    assert!(
        overheard.len() >= 4
            && ["hunter2", "session_env", "ws://", &sid(1)].iter().all(|clear| !everything.contains(clear))
    );

    for restart in [false, true] {
        if restart {
            fleet.restart(1);
            fleet.brokers[0].sees(3);
        }
        let subjects: Vec<String> =
            stranger.overheard().iter().chain(&overheard).map(|(subject, _)| subject.clone()).collect();
        for (subject, (_, payload)) in
            subjects.iter().flat_map(|subject| overheard.iter().map(move |it| (subject, it)))
        {
            stranger.publish(subject, payload);
            stranger.publish(subject, &payload[..payload.len() / 2]);
        }
        stranger.overheard();
        eventually("an answer after the replays", || {
            (user.call("instance_ping", json!({"to_instance": "ws://b"}))["ok"] == true).then_some(())
        });
        assert_eq!(fs::read_to_string(fleet.homes[1].state("audit.log")).unwrap().lines().count(), 1);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn another_key_is_another_mesh() {
    let (fleet, outsider) = (Fleet::start(), Scratch::new());
    let key = outsider.write("key", "ab".repeat(32));
    let broker = outsider.serve_in_mesh(
        "outsider",
        fleet.nats.address("nats"),
        &["--mesh-key-file", key.to_str().unwrap()],
    );
    eventually("it to reach NATS", || {
        (broker.user().ok("instance_ping", json!({}))["network"] == "online").then_some(())
    });
    broker.user().refused("instance_ping", json!({"to_instance": "ws://a"}), "instance_unreachable");
    assert_eq!(
        pluck(&fleet.brokers[0].value("instances")["instances"], "id"),
        json!(["ws://a", "ws://b", "ws://c"])
    );
}

/// Whether two brokers meet with these settings. A third, with `wrong_url`, must say why it cannot.
fn meet(url: &str, options: &[&str], wrong_url: &str, complaint: &str) {
    let homes = [(); 3].map(|()| Scratch::new());
    let brokers = [0, 1].map(|at| homes[at].serve_in_mesh(&format!("m{at}"), url, options));
    brokers[0].sees(2);
    let refused = homes[2].serve_in_mesh("refused", wrong_url, &[]);
    let log = eventually("a complaint", || Some(refused.log()).filter(|log| log.ends_with('\n')));
    assert!(log.to_lowercase().contains(complaint), "{log}");
    assert!(!refused.log().contains("s3cr") && !brokers[0].log().contains("s3cr"));
}

#[test]
#[ignore = "needs nats-server"]
fn passwords_tokens_and_nkeys_work_and_are_never_logged() {
    let nats = Nats::start("authorization { user: ccmsg, password: \"s3cr/t\" }");
    let url = |userinfo: &str, nats: &Nats| format!("nats://{userinfo}{}", nats.address("nats"));
    meet(&url("ccmsg:s3cr%2Ft@", &nats), &[], &url("ccmsg:s3crud@", &nats), "authorization");
    let nats = Nats::start("authorization { token: s3cret }");
    meet(&url("s3cret@", &nats), &[], &url("s3crud@", &nats), "authorization");

    let user = KeyPair::new_user();
    let nats = Nats::start(&format!("authorization {{ users: [{{nkey: {}}}] }}", user.public_key()));
    let seed = nats.scratch.write("user.nk", format!("\u{feff}{}\r\n", user.seed().unwrap()));
    meet(&url("", &nats), &["--nats-creds", seed.to_str().unwrap()], &url("", &nats), "authorization");
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn tls_works_with_a_private_authority_and_client_certificates() {
    let scratch = Scratch::new();
    let new_key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf =
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    let script = format!(
        "{new_key} -subj /CN=ca -keyout ca.key -out ca.pem && {new_key} {leaf} -subj /CN=leaf -keyout leaf.key -out leaf.pem"
    );
    Ran::of(scratch.command("sh").args(["-c", &script])).ok();
    let [ca, certificate, key] =
        ["ca.pem", "leaf.pem", "leaf.key"].map(|name| scratch.home.join(name).display().to_string());
    let nats = Nats::on(
        scratch,
        "-1",
        "tls { cert_file: leaf.pem, key_file: leaf.key, ca_file: ca.pem, verify: true, timeout: 30 }",
    );
    let url = format!("tls://{}", nats.address("nats"));
    meet(
        &url,
        &["--nats-tls-ca", &ca, "--nats-tls-cert", &certificate, "--nats-tls-key", &key],
        &url,
        "certificate",
    );
}

/// A claim about `subject` in NATS's own kind of JWT.
fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, limits: Value) -> String {
    let nats = with(json!({"type": kind, "version": 2}), limits);
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn a_creds_file_works_however_it_was_saved() {
    let (operator, account, user) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let unlimited = json!({"subs": -1, "data": -1, "payload": -1});
    let account_limits = json!({"limits": with(unlimited.clone(), json!({"conn": -1}))});
    let nats = Nats::start(&format!(
        "operator: {:?}\nresolver: MEMORY\nresolver_preload: {{ {}: {:?} }}",
        jwt(&operator, &operator, "operator", json!({})),
        account.public_key(),
        jwt(&operator, &account, "account", account_limits),
    ));
    let section = |name, body| format!("-----BEGIN {name}-----\n{body}\n------END {name}------\n\n");
    let creds = section("NATS USER JWT", jwt(&account, &user, "user", unlimited))
        + &section("USER NKEY SEED", user.seed().unwrap());
    let url = format!("nats://{}", nats.address("nats"));
    for text in [format!("\u{feff}{}", creds.replace('\n', "\r\n")), creds.trim().to_owned()] {
        let file = nats.scratch.write("user.creds", text);
        meet(&url, &["--nats-creds", file.to_str().unwrap()], &url, "authorization");
    }
}
