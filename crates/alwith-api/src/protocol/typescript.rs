//! Generates the TypeScript twin of the wire types, and fails when the SDK's copy has drifted from it.

use std::collections::BTreeMap;
use std::path::Path;

use ts_rs::{Config, TS, TypeVisitor};

use super::methods::for_each_method;
use super::*;

const HEADER: &str = r#"// The wire types, generated from crates/alwith-api/src/protocol. To bring them up to date:
// UPDATE_WIRE_TYPES=1 cargo test -p alwith-api --features typescript --lib typescript
// biome-ignore-all format: generated

import type { ClientCapabilities, ContentBlock, Implementation, McpServer, ReplayFrom, Usage } from "./acp.js"
"#;

/// The declaration of every named type that it has been shown, and of the types within those.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        let name = T::name(&self.config);
        if T::output_path().is_none() || name == "JsonValue" || self.by_name.contains_key(&name) {
            return;
        }
        self.by_name.insert(name, format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config)));
        T::visit_dependencies(self);
    }
}

impl Declarations {
    fn name_of<T: TS + 'static>(&mut self) -> String {
        self.visit::<T>();
        T::name(&self.config).replace("JsonValue", "unknown")
    }
}

fn generate() -> String {
    let mut types = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };
    types.visit::<RuntimeEvent>();
    types.visit::<Reason>();

    let mut methods = String::from("/** The params and the result of each method. */\nexport type Methods = {\n");
    macro_rules! list_methods {
        ($($(#[$doc:meta])* $variant:ident $snake:ident $name:literal ($p:ident: $params:ty) -> $result:ty { $($row:tt)* })*) => {$(
            let (params, result) = (types.name_of::<$params>(), types.name_of::<$result>());
            methods += &format!("  {}: {{ params: {params}, result: {result} }},\n", $name);
        )*};
    }
    for_each_method!(list_methods);
    methods += "};\n";

    let parts: Vec<_> = [HEADER.to_owned(), methods].into_iter().chain(types.by_name.into_values()).collect();
    parts.join("\n").lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[test]
fn the_sdk_has_the_current_wire_types() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packages/api/src/runtime/wire.ts");
    let current = generate();
    if std::env::var_os("UPDATE_WIRE_TYPES").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap();
    assert!(stored.lines().eq(current.lines()), "{} is out of date; its first lines say what to run", path.display());
}
