//! `GET /metrics`.

use crate::stage::*;

fn scrape(port: u16) -> String {
    http_get(port, "/metrics", &format!("Authorization: Bearer {TOKEN}\r\n"))
}

/// The value of one series now.
#[track_caller]
pub fn metric(stage: &Stage, series: &str) -> f64 {
    let scraped = scrape(stage.port());
    let value = scraped.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("there is no {series} in {scraped}")).parse().unwrap()
}

fn conversations(stage: &Stage) -> [f64; 5] {
    ["asleep", "starting", "running", "requires_action", "idle"]
        .map(|state| metric(stage, &format!("alwith_conversations{{state=\"{state}\"}}")))
}

#[test]
fn only_the_token_gets_them_even_beside_a_ui() {
    let sandbox = Sandbox::new();
    sandbox.write("ui/metrics", "a file");
    let runtime = sandbox.runtime().args(["--ui", "ui"]).ws();
    for header in ["", "Authorization: Bearer wrong\r\n", &format!("Authorization: Basic {TOKEN}\r\n")] {
        let refusal = http_get(runtime.port(), &format!("/metrics?token={TOKEN}"), header);
        assert!(refusal.starts_with("HTTP/1.1 401") && !refusal.contains("alwith_"), "{refusal}");
    }
    let scraped = scrape(runtime.port());
    assert_mentions(&scraped, "content-type: text/plain; version=0.0.4");
    assert_mentions(&scraped, "\nalwith_refusals_total{reason=\"bad_token\"} 3\n");

    let manual = include_str!("../../../../docs/monitoring.md");
    let mut served = Vec::from_iter(scraped.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()));
    let rows = manual.lines().filter(|line| line.starts_with("| `alwith_"));
    let mut documented = Vec::from_iter(rows.filter_map(|row| row.split('`').nth(1)));
    served.sort();
    documented.sort();
    assert_eq!(served, documented);
}

#[test]
fn they_follow_conversations_and_turns_and_gauges_outlast_a_restart() {
    let (mut stage, mut client) = stage(&[]);
    assert_eq!(conversations(&stage), [0.; 5]);
    let [asleep, idle, asking] = ["v1"; 3].map(|engine| client.open(engine));
    client.run(&asleep, "exit 1");
    client.run(&idle, "sleep 600");
    client.tell(&asking, "t", "ask");
    client.question(&asking);
    client.tell(&asking, "second", "hello");
    client.tell(&asking, "third", "hello");
    client.tell(&asking, "fourth", "hello");
    client.call("conversationWithdraw", on(&asking, json!({"turnId": "fourth"})));
    for (series, value) in [
        ("alwith_agent_starts_total", 3.),
        ("alwith_agent_failures_total", 1.),
        ("alwith_connections", 1.),
        (r#"alwith_turns_total{outcome="completed"}"#, 1.),
        (r#"alwith_turns_total{outcome="failed"}"#, 1.),
        (r#"alwith_turns_total{outcome="withdrawn"}"#, 1.),
        (r#"alwith_turns_total{outcome="timed_out"}"#, 0.),
        (r#"alwith_turn_duration_seconds_count{outcome="completed"}"#, 1.),
        (r#"alwith_turn_duration_seconds_count{outcome="withdrawn"}"#, 0.),
    ] {
        assert_eq!(metric(&stage, series), value, "{series}");
    }
    assert!(metric(&stage, r#"alwith_turn_duration_seconds_sum{outcome="completed"}"#) >= 0.599);
    assert!(metric(&stage, "alwith_journal_commit_seconds_count") >= 10.);
    assert!(metric(&stage, "alwith_journal_commit_seconds_sum") > 0.);
    let before = metric(&stage, "alwith_journal_size_bytes");
    client.run(&idle, "image 5000000");
    assert!(metric(&stage, "alwith_journal_size_bytes") > before.max(5e6));

    for _ in 0..2 {
        assert_eq!(conversations(&stage), [1., 0., 0., 1., 1.]);
        assert_eq!([metric(&stage, "alwith_agents"), metric(&stage, "alwith_turns_waiting")], [2., 2.]);
        client = stage.restart();
    }
    client.act(&asking, "conversationDelete");
    assert_eq!(conversations(&stage), [1., 0., 0., 0., 1.]);
    assert_eq!([metric(&stage, "alwith_agents"), metric(&stage, "alwith_turns_waiting")], [1., 0.]);
}
