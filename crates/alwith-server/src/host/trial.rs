//! Finds out whether this machine can make a space and its sandbox, by making one that is nobody's.

use std::sync::Arc;

use anyhow::Result;

use crate::sandbox::control::stop_and_lock;
use crate::sandbox::program::Program;
use crate::sandbox::{Plan, supervisor};
use crate::store::{Record, Store, tree};

pub async fn run(program: &Program, plan: &Plan) -> Result<()> {
    let mut plan = plan.clone();
    plan.root.push("alwith-trial");
    plan.space = uuid::Uuid::new_v4().to_string();
    plan.inside.flags = vec!["--version".into()];
    tree::remove(&plan.root)?;
    let (store, record) = (Arc::new(Store::create(&plan.root)?), Record::new(&plan.space, 1));
    let lock = store.lock(record.key())?;
    store.make(&record, 1, &lock)?;
    let started = supervisor::start(program, &plan, lock).await;
    stop_and_lock(&store, record.key()).await?;
    tree::remove(&plan.root)?;
    started
}
