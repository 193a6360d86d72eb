//! Who is let in.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use testkit::Client;

use crate::harness::{METRICS_TOKEN, Machine, SECRET, Server, assert_has, claims, now, sign, token};

fn with(name: &str, value: Value) -> Value {
    let mut claims = claims("ann");
    match value {
        Value::Null => claims.as_object_mut().unwrap().remove(name),
        value => claims.as_object_mut().unwrap().insert(name.into(), value),
    };
    claims
}

#[track_caller]
fn assert_refused(server: &Server, token: &str, cause: &str) {
    let response = server.get("/", &format!("sec-websocket-protocol: alwith-runtime-v1, alwith-auth.{token}\r\n"));
    assert!(response.starts_with("HTTP/1.1 401"), "{response}");
    assert_has(&response, cause);
    assert_has(&Client::connect_at(server.address, token).err().unwrap(), "401");
}

#[test]
fn a_bad_token_gets_a_401_and_starts_nothing() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let good = token("ann");
    // The header is {"alg":"none"}.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap());
    let bad = [
        ("nonsense".into(), "no signed JWT"),
        (unsigned, "no signed JWT"),
        (sign(&claims("ann"), "another-secret-that-is-long-enough"), "signature is wrong"),
        (sign(&with("exp", json!(now() - 1)), SECRET), "has expired"),
        (sign(&with("nbf", json!(now() + 600)), SECRET), "not valid yet"),
        (sign(&with("aud", json!("another")), SECRET), "another audience"),
        (sign(&with("access", json!("root")), SECRET), "needs the claims"),
        (sign(&with("conversation", json!("c1")), SECRET), "only a watch token"),
    ];
    let lacking =
        ["sub", "exp", "aud", "access"].map(|name| (sign(&with(name, Value::Null), SECRET), "needs the claims"));
    for (token, cause) in bad.iter().chain(&lacking) {
        assert_refused(&server, token, cause);
        assert!(!machine.scratch.log().contains(token));
    }
    assert!(server.get("/", "").starts_with("HTTP/1.1 401"));
    assert_eq!(machine.spaces(), [] as [Value; 0]);

    assert!(server.get("/metrics", &format!("authorization: Bearer {good}\r\n")).starts_with("HTTP/1.1 401"));
    let _client = server.connect("ann");
    let metrics = server.get("/metrics", &format!("authorization: Bearer {METRICS_TOKEN}\r\n"));
    for line in ["_refusals_total{reason=\"bad_token\"} 26", "_connections 1", "_spaces 1", "_spaces_running 1"] {
        assert_has(&metrics, &format!("\nalwith_server{line}\n"));
    }
    assert!(server.get("/readyz", "").starts_with("HTTP/1.1 200"));
}

#[test]
fn a_socket_has_the_access_of_its_token_and_ends_with_it() {
    let mut machine = Machine::new();
    machine.variables.clear();
    let server = machine.start(&["--max-connections", "2"]);
    let connect = |flags: &[&str]| {
        let token = machine.run(&[&["token", "ann"], flags].concat()).unwrap();
        Client::connect_at(server.address, token.trim()).unwrap()
    };
    let mut link = connect(&["--access", "watch", "--conversation", "a b/ü\r\n"]);
    assert_eq!(link.call("access", json!({})), json!({"level": "watch", "conversationId": "a b/ü\r\n"}));
    link.refused("start", json!({"agentId": "a", "launch": {"engine": "sh"}}), "forbidden");
    let mut one_too_many = connect(&["--access", "watch"]);
    one_too_many.read_to_end();
    assert_has(&one_too_many.closed_with.unwrap().1, "limit of 1 watchers");
    let mut owner = connect(&["--expires", "5s"]);
    assert_eq!(owner.call("access", json!({}))["level"], "full");
    owner.read_to_end();
}

/// A private key, and its public one in PEM form.
fn key_pair(machine: &Machine, name: &str) -> (EncodingKey, String) {
    let openssl = |line: String| {
        let output =
            Command::new("openssl").args(line.split(' ')).current_dir(machine.scratch.root()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let private = openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256".into());
    machine.scratch.write(name, &private);
    (EncodingKey::from_ec_pem(private.as_bytes()).unwrap(), openssl(format!("pkey -pubout -in {name}")))
}

fn sign_with(key: &EncodingKey, id: &str, claims: &Value) -> String {
    let mut header = Header::new(Algorithm::ES256);
    header.kid = Some(id.into());
    jsonwebtoken::encode(&header, claims, key).unwrap()
}

#[test]
fn a_public_key_takes_the_place_of_the_secret() {
    let machine = Machine::new();
    let (key, public) = key_pair(&machine, "private.pem");
    machine.scratch.write("public.pem", format!("\u{feff}{}", public.replace('\n', "\r\n")));
    assert_has(&machine.run(&["--public-key", "private.pem"]).unwrap_err(), "it is a private key");
    let server = machine.start(&["--public-key", "public.pem", "--issuer", "us"]);
    let ours = with("iss", json!("us"));
    Client::connect_at(server.address, &sign_with(&key, "any", &ours)).unwrap().catch_up();
    assert_refused(&server, &sign_with(&key, "any", &with("iss", json!("them"))), "another issuer");
    assert_refused(&server, &sign_with(&key, "any", &claims("ann")), "names no issuer");
    assert_refused(&server, &sign(&ours, SECRET), "algorithm does not fit");
    assert_refused(&server, &sign(&ours, &public), "algorithm does not fit");
}

#[test]
fn a_provider_can_change_its_published_keys() {
    let machine = Machine::new();
    let [(old, _), (new, _)] = ["old", "new"].map(|name| key_pair(&machine, name));
    let set = |key, id: &str| {
        let mut jwk = Jwk::from_encoding_key(key, Algorithm::ES256).unwrap();
        jwk.common.key_id = Some(id.into());
        json!({"keys": [{"kty": "unheard of"}, jwk]}).to_string()
    };
    let (listener, published) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(set(&old, "old"))));
    let (url, served) = (format!("http://{}/keys", listener.local_addr().unwrap()), published.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}", served.lock().unwrap()).unwrap();
        }
    });
    let server = machine.start(&["--jwks", &url]);
    Client::connect_at(server.address, &sign_with(&old, "old", &claims("ann"))).unwrap().catch_up();
    *published.lock().unwrap() = set(&new, "new");
    Client::connect_at(server.address, &sign_with(&new, "new", &claims("ann"))).unwrap().catch_up();
    assert_refused(&server, &sign_with(&old, "old", &claims("ann")), "no key has its kid");
    assert_refused(&server, &sign_with(&old, "new", &claims("ann")), "signature is wrong");
}

#[test]
fn a_short_secret_is_refused_with_the_place_that_holds_it() {
    let mut machine = Machine::new();
    machine.variables = vec![("ALWITH_SERVER_SECRET", "short".into())];
    assert_has(&machine.run(&["token", "ann"]).unwrap_err(), "in ALWITH_SERVER_SECRET has 5 bytes");

    machine.variables.clear();
    machine.scratch.write("dir/secret", "short");
    assert_has(&machine.run(&["token", "ann"]).unwrap_err(), "dir/secret has 5 bytes");
}
