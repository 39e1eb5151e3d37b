//! Campaigns as a team runs them: in shards, with reports, and on machines that fail.

mod artifacts;
mod failures;
mod inputs;
mod reports;
mod rereading;
#[path = "../common/sandbox.rs"]
mod sandbox;
mod shards;

/// A short campaign with several findings.
const FINDS: &str = "dissent run --subject unicorn --seed 7 --cases 3000";
