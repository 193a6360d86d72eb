//! Agents that come as an archive or a bare executable: what is fetched, and what is refused.

use serde_json::json;

use crate::registry::Item::{File, HardLink, Link, Pipe};
use crate::registry::{Site, binary, bzip2, gzip, response, script, tar, zip};
use crate::shell::{Ended, finish};

fn install(site: &Site, url: &str, flags: &[&str]) -> Ended {
    site.list(&[binary("a", "1", json!({"archive": url, "cmd": "./agent"}))]);
    site.cli(&[&["engines", "install", "a"], flags].concat())
}

#[test]
fn every_format_is_installed_and_runs() {
    let site = Site::new();
    let script = script("7");
    let items = [Link("bin/agent", "../lib/代理"), File("./lib/代理", &script)];
    let tarred = tar(&[items[0], File("real", &script), HardLink("lib/代理", "real")]);
    let files = [
        ("a.zip", zip(&items)),
        ("a.tar.gz", gzip(&tarred)),
        ("a.TGZ?download=1", gzip(&tar(&items))),
        ("a.tar.bz2", bzip2(&tarred)),
        ("a.tbz2", bzip2(&tarred)),
        ("agent-1.2", script.clone().into_bytes()),
    ];
    for (name, bytes) in files {
        let url = site.serve(&format!("/{name}"), &bytes);
        site.list(&[binary("a", "7", json!({"archive": url, "cmd": "./bin/agent", "env": {"FROM": name}}))]);
        let said = site.cli(&["engines", "install", "a"]).with(0, "a: downloading").stdout;
        assert!(said.contains("no checksum"), "{said}");
        assert_eq!(site.cli(&["run", "a", "env FROM"]).with(0, "").stdout.trim(), name);
        site.cli(&["engines", "remove", "a"]).with(0, "");
        assert!(!site.store().join("a").exists());
    }
}

#[test]
fn an_archive_cannot_write_outside_its_directory() {
    let site = Site::new();
    let precious = site.sandbox.write("precious", "mine");
    let (precious_path, home) = (precious.to_str().unwrap(), site.sandbox.root().to_str().unwrap());
    let climb = "../../../../../../../precious";
    let cases = [
        (vec![File(climb, "x")], "leaves its directory"),
        (vec![File("a\\..\\..\\x", "x")], "leaves its directory"),
        (vec![File(precious_path, "x")], "leaves its directory"),
        (vec![Link("out", home), File("out/precious", "x")], "leads out"),
        (vec![Link("d/out", "../..")], "leads out"),
        (vec![Link("here", "."), Link("out", "here/..")], "leads out"),
        (vec![Link("d/up", ".."), Link("d/up/out", "..")], "cannot make the link d/up"),
        (vec![HardLink("same", climb), File("same", "x")], "leaves its directory"),
        (vec![Pipe("pipe")], "not a file"),
    ];
    for (mut items, why) in cases {
        items.push(File("agent", ""));
        install(&site, &site.serve("/a.tgz", &gzip(&tar(&items))), &[]).with(1, why);
        if items.iter().all(|item| matches!(item, File(..) | Link(..))) {
            install(&site, &site.serve("/a.zip", &zip(&items)), &[]).with(1, why);
        }
        assert_eq!(std::fs::read_to_string(&precious).unwrap(), "mine");
        assert!(!site.store().join("a").exists());
    }
}

#[test]
fn sizes_are_bounded() {
    let site = Site::new();
    let large = "0".repeat(2 << 20);
    let flags = ["--max-install", "1MiB"];
    install(&site, &site.serve("/a", large.as_bytes()), &flags).with(1, "larger than 1.0 MiB (--max-install)");
    let unannounced = format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{large}");
    install(&site, &site.respond("/a", unannounced.into()), &flags).with(1, "larger than 1.0 MiB");
    let items = [File("agent", &large)];
    install(&site, &site.serve("/a.zip", &zip(&items)), &flags).with(1, "holds more than 1.0 MiB");
    install(&site, &site.serve("/a.tgz", &gzip(&tar(&items))), &flags).with(1, "holds more than 1.0 MiB");

    let mut long_name = tar::Builder::new(Vec::new());
    long_name.append_data(&mut tar::Header::new_gnu(), &large, &b""[..]).unwrap();
    install(&site, &site.serve("/a.tgz", &gzip(&long_name.into_inner().unwrap())), &[]).with(1, "header is too large");
    site.serve("/registry.json", large.repeat(5).as_bytes());
    site.cli(&["engines", "list"]).with(1, "larger than 8 MiB");
}

#[test]
fn a_failed_update_names_its_cause_and_leaves_the_former_version() {
    let site = Site::new();
    site.publish("a", "1");
    assert!(site.cli(&["engines", "install", "a"]).with(0, "").stdout.contains("checksum was verified"));
    let sound = gzip(&tar(&[File("agent", &script("2"))]));
    let mut cut = response("200 OK", &sound);
    cut.truncate(cut.len() - 20);
    let cases = [
        (response("200 OK", &sound), json!("0".repeat(64)), "and the registry says 0000"),
        (response("404 Not Found", b""), json!(null), "404"),
        (cut, json!(null), "the download from"),
        (response("200 OK", &sound[..sound.len() - 4]), json!(null), "cannot be unpacked"),
        (response("200 OK", b"<html>Log in</html>"), json!(null), "cannot be unpacked"),
        (response("200 OK", &gzip(&tar(&[File("other", "")]))), json!(null), "it has no file agent"),
        (response("302 Found\r\nLocation: 2.tgz", b""), json!(null), "more than 10 redirects"),
        (response("302 Found\r\nLocation: file:///2.tgz", b""), json!(null), "must begin with http"),
    ];
    for (response, sha256, why) in cases {
        let url = site.respond("/2.tgz", response);
        site.list(&[binary("a", "2", json!({"archive": url, "sha256": sha256, "cmd": "agent"}))]);
        site.cli(&["engines", "update"]).with(1, why);
        assert_eq!(site.directories("a").len(), 1);
    }
    assert_eq!(site.version_of("a"), "1");
}

#[test]
fn a_redirect_is_followed_and_takes_no_password_to_another_server() {
    let (site, other) = (Site::new(), Site::new());
    let url = other.serve("/file", script("1").as_bytes());
    site.respond("/second", response(&format!("307 Temporary Redirect\r\nLocation: {url}"), b""));
    let first = site.respond("/first", response("302 Found\r\nLocation: /second", b""));
    install(&site, &first.replace("://", "://user:secret@"), &[]).with(0, "");
    let has_password = |heads: Vec<String>| heads[0].to_lowercase().contains("authorization");
    assert_eq!((has_password(site.requests("/second")), has_password(other.requests("/file"))), (true, false));
}

#[test]
fn another_machine_is_reached_through_the_proxy_and_loopback_is_not() {
    let site = Site::new();
    site.list(&[binary("a", "1", json!({"archive": "http://agents.invalid/agent", "cmd": "agent"}))]);
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = site.command(&["engines", "install", "a"]);
    command.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    let asked = std::thread::spawn(move || {
        use std::io::{BufRead, BufReader, Write};
        let (stream, _) = proxy.accept().unwrap();
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let first = lines.next().unwrap();
        lines.find(String::is_empty);
        if first.starts_with("CONNECT") {
            (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            lines.find(String::is_empty);
        }
        (&stream).write_all(&response("200 OK", script("1").as_bytes())).unwrap();
        first
    });
    finish(command, "").with(0, "");
    assert!(asked.join().unwrap().contains("agents.invalid"));
    assert_eq!(site.version_of("a"), "1");
}
