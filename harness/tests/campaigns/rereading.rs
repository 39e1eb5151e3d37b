//! A campaign notices when a check cannot read back what it saves.

use dissent::Result;
use dissent::campaign::{Campaign, Kind, Limit};
use dissent::check::{Check, Divergence, Options, Registered, Shrinker, Steering, Tally, Verdict};
use dissent::corpus::Document;
use dissent::entropy::Entropy;

/// Always agrees, and saves its one case as one of these.
struct Saving<const BODY: usize>;

const BODIES: [&str; 3] = ["answer = 42", "answer = 41", "answer = 'many'"];

#[derive(serde::Deserialize)]
struct File {
    answer: u8,
}

impl<const BODY: usize> Check for Saving<BODY> {
    type Case = u8;
    type Judge = ();

    const NAME: &'static str = "saving";

    fn variant(&self) -> String {
        String::new()
    }

    fn chunk_cases(&self) -> u64 {
        10
    }

    fn open(&self) -> Result<()> {
        Ok(())
    }

    fn generate(&self, _: &mut Entropy, _: &Steering) -> u8 {
        42
    }

    fn judge(&self, _: &mut (), case: &u8, _: &mut Tally) -> Result<Verdict> {
        let wrong = Divergence { detail: format!("{case} is wrong"), ..Divergence::default() };
        Ok(if *case == 42 { Verdict::Agree } else { wrong.into() })
    }

    fn shrink(&self, _: &mut Shrinker<Self>) {}

    fn write(&self, _: &mut (), _: &u8) -> Result<String> {
        Ok(BODIES[BODY].into())
    }
}

impl<const BODY: usize> Registered for Saving<BODY> {
    fn configure(_: &Options) -> Result<Vec<Self>> {
        Ok(vec![Self])
    }

    fn load(document: &Document, _: &Options) -> Result<(Self, u8)> {
        Ok((Self, document.body::<File>()?.answer))
    }

    fn replay(&self, case: &u8) -> Result<Verdict> {
        self.judge(&mut (), case, &mut Tally::default())
    }
}

#[test]
fn a_case_that_changes_or_breaks_in_its_file_is_one_finding() {
    for (kind, cause) in [
        (Kind::of::<Saving<0>>(), None),
        (Kind::of::<Saving<1>>(), Some("41 is wrong")),
        (Kind::of::<Saving<2>>(), Some("expected u8")),
    ] {
        let lanes = (kind.lanes)(&Options::default()).unwrap();
        let summary = Campaign::new(Limit::Cases(500)).run(&lanes, &()).unwrap();
        assert_eq!(summary.findings.len(), usize::from(cause.is_some()));
        for (finding, cause) in summary.findings.iter().zip(cause) {
            assert_eq!(finding.title, "a saved case does not replay");
            assert!(finding.detail.contains(cause), "{finding}");
        }
    }
}
