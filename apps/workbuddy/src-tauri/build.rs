//! Compiles the configuration and the capabilities into the application.

fn main() {
    tauri_build::build();
}
