//! A build's *work time*: how long it has been running by the reducer's clock, without pauses or time after its end.

#[derive(Default)]
pub struct WorkClock {
    worked: i64,
    running_since: Option<i64>,
    /// The furthest that the harness's timestamps have been ahead of their arrival in this run.
    lead: Option<i64>,
}

impl WorkClock {
    pub fn read(&self, now: i64) -> i64 {
        self.worked + self.running_since.map_or(0, |since| now - since)
    }

    pub fn set_running(&mut self, is_running: bool, now: i64) {
        (self.worked, self.running_since) = (self.read(now), is_running.then_some(now));
    }

    /// A harness may publish hours of past work in a moment. If its timestamps advance faster than the times at which
    /// they arrive, the difference is added to the work time.
    pub fn follow(&mut self, timestamp: i64, arrival: i64) {
        let lead = timestamp.saturating_sub(arrival);
        let furthest = self.lead.get_or_insert(lead);
        if lead > *furthest && self.running_since.is_some() {
            self.worked = self.worked.saturating_add(lead.saturating_sub(*furthest)).min(i64::MAX / 4);
        }
        *furthest = lead.max(*furthest);
    }

    pub fn start_run(&mut self) {
        self.lead = None;
    }
}
