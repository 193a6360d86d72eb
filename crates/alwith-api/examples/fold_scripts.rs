//! Folds the scripts on stdin, one a line in the format of conformance/README.md, and prints the outcome of each.
//! The TypeScript tests use it to compare the two folds.

#[path = "../tests/session/script.rs"]
mod script;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for line in std::io::stdin().lines() {
        println!("{}", script::run(&serde_json::from_str(&line?)?, |_, _| {}));
    }
    Ok(())
}
