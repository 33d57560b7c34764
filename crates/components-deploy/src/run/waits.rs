//! Waiting: for an approval, and for an interrupt.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use trueform_components::{Approval, Component};
use trueform_engine::Interruption;

use super::{Response, Run};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Run<'_> {
    /// Ends once the user has interrupted the run this much.
    pub(crate) async fn interruption(&self, level: Interruption) {
        while self.deployment.options.interrupts.level() < level {
            sleep(POLL_INTERVAL).await;
        }
    }

    /// `None` if the time runs out.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<Option<T>, String> {
        tokio::select! {
            result = timeout(limit, work) => result.ok().transpose(),
            () = self.interruption(Interruption::Drain) => Err("the wait was interrupted".to_owned()),
        }
    }

    /// Whether the answer is yes.
    pub(super) async fn ask(&self, question: &str) -> bool {
        let _prompt = self.prompt_lock.lock().await;
        self.ui.ask(&self.deployment.mask(question));
        loop {
            match self.ui.response() {
                Response::Pending => sleep(POLL_INTERVAL).await,
                response => return response == Response::Yes,
            }
        }
    }

    pub(super) async fn await_approval(
        &self,
        component: &Component,
        approval: &Approval,
    ) -> Result<(), String> {
        let signal = &approval.signal_name;
        if self.ui.has_approved(signal) {
            return Ok(());
        }
        let description = approval.description.as_ref().map(|text| format!("\n  {text}")).unwrap_or_default();
        let question = format!("{} waits for the approval {signal:?}.{description}", component.name);
        let answered = async {
            if self.ask(&question).await { Ok(()) } else { Err(format!("{signal} was not approved")) }
        };
        self.within(approval.timeout, answered)
            .await?
            .ok_or_else(|| format!("{signal} was not approved within {:?}", approval.timeout))
    }
}
