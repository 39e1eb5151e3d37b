//! The examples, on the published crates that they check.

#[allow(dead_code)]
#[path = "../../examples/ckb.rs"]
mod ckb;
#[allow(dead_code)]
#[path = "../../examples/rrs.rs"]
mod rrs;

use dissent::campaign::fuzz_one;
use dissent::check::Check;

use crate::{campaign, mistakes, titles};

#[test]
fn rrs_lib_agrees() {
    campaign(rrs::check().unwrap(), 20_000).assert_clean();
}

#[test]
fn ckb_vm_shows_its_listed_bugs() {
    let summary = campaign(ckb::check().unwrap(), 100_000);
    let mut titles = titles(&summary);
    titles.sort();
    assert_eq!(titles, ["fence.tso: crash", "fence: crash"]);
}

#[test]
#[should_panic(expected = "title = \"sllw: wrong result\"")]
fn a_fuzz_target_panics_with_the_shrunk_case() {
    let check = mistakes::in_process("sllw_takes_six_bits");
    let mut judge = check.open().unwrap();
    for input in 0..1000u64 {
        fuzz_one(&check, &mut judge, &input.to_le_bytes());
    }
}
