//! Counts what a session spent while no observer listened, as before the extension was installed or during its reload.
//! Its budget would otherwise start from less than the session has cost.

use std::path::Path;

use observe_model::own::{Own, Warning};
use observe_store::reader::{Reading, scan};
use observe_store::scan::Access;

use super::batch::Batch;

impl Batch {
    pub fn catch_up(&mut self, transcript: &Path) {
        let read = scan(transcript, Access::Stream).and_then(|scanner| {
            let mut reading = Reading::new(
                scanner.skim(observe_sources::reads_payload),
                &self.context.rules,
                Some(transcript),
            );
            reading.read_all(|_, _| true).map(|()| reading.state)
        });
        match read {
            Ok(past) if past.total().calls > self.state.total().calls => {
                let mut gap = past.spend_as_gap();
                for usage in &mut gap.usage {
                    if let Some(known) = self.state.agent_of(&usage.session) {
                        known.clone_into(&mut usage.agent);
                    }
                }
                self.log_own(self.ts, "", "", Own::Gap(gap));
            }
            Ok(_) => {}
            Err(why) => self.warn(Warning::new(
                "budget_unmeasured",
                format!("The session's earlier spend is unknown: {why}"),
            )),
        }
    }
}
