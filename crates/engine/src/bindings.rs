//! Whether each provider configuration still leads to the target that its objects are in.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use tokio::sync::OnceCell;
use trueform_address::ProviderAddress;
use trueform_observe::{Reason, Unobserved};
use trueform_provider::{Problem, Provider};
use trueform_state::{RecordedBinding, State};

pub(crate) type Targets = BTreeMap<ProviderAddress, RecordedBinding>;
type Answer = Result<Option<RecordedBinding>, Problem>;

/// Each walk asks anew: a warm provider's target can change between two of them.
#[derive(Default)]
pub(crate) struct Bindings {
    expected: Targets,
    asked: RefCell<HashMap<ProviderAddress, Rc<OnceCell<Answer>>>>,
    /// Their configuration differs from run to run by intent, so their address says nothing.
    volatile: RefCell<HashSet<ProviderAddress>>,
}

/// The bindings that still have an object. One ends with its last record.
pub(crate) fn in_use(state: &State) -> Targets {
    let managed = state.objects.iter().filter(|(address, _)| address.instance.is_managed());
    let interrupted = state.extension.interrupted.values().map(|intent| &*intent.provider);
    let used: HashSet<&ProviderAddress> =
        managed.map(|(_, record)| &*record.provider).chain(interrupted).collect();
    let bindings = state.extension.bindings.iter().filter(|(provider, _)| used.contains(provider));
    bindings.map(|(provider, binding)| (provider.clone(), binding.clone())).collect()
}

fn hole(detail: String) -> Unobserved {
    Unobserved::new(Reason::NoBinding).detail(detail)
}

impl Bindings {
    pub fn expecting(expected: Targets) -> Self {
        Self { expected, ..Self::default() }
    }

    pub fn set_volatile(&self, provider: &ProviderAddress) {
        self.volatile.borrow_mut().insert(provider.clone());
    }

    pub async fn ask(&self, address: &ProviderAddress, provider: &dyn Provider) -> Result<(), Problem> {
        let cell = self.asked.borrow_mut().entry(address.clone()).or_default().clone();
        let ask = || async {
            Ok(provider
                .binding()
                .await?
                .map(|it| RecordedBinding { identity: it.identity, address: it.address }))
        };
        cell.get_or_init(ask).await.as_ref().map(drop).map_err(Problem::clone)
    }

    /// The target that `provider` was found to have. Its address is empty if that says nothing.
    pub fn current(&self, provider: &ProviderAddress) -> Option<RecordedBinding> {
        let mut target = self.asked.borrow().get(provider)?.get()?.clone().ok()??;
        if self.volatile.borrow().contains(provider) {
            target.address.clear();
        }
        Some(target)
    }

    pub fn all_current(&self) -> Targets {
        self.asked
            .borrow()
            .keys()
            .filter_map(|provider| Some((provider.clone(), self.current(provider)?)))
            .collect()
    }

    /// A hole if `provider` leads to someone other than `recorded` did.
    pub fn check_identity(
        &self,
        recorded: &ProviderAddress,
        provider: &ProviderAddress,
    ) -> Result<(), Unobserved> {
        let was = self.expected.get(recorded).and_then(|binding| binding.identity.as_ref());
        match was.and_then(|was| Some((was, self.current(provider)?.identity?))) {
            Some((was, now)) if *was != now => {
                Err(hole(format!("the target is now {now}, but it was {was}")))
            }
            _ => Ok(()),
        }
    }

    /// A hole if `provider` leads to another place than `recorded` did.
    pub fn check_address(
        &self,
        recorded: &ProviderAddress,
        provider: &ProviderAddress,
    ) -> Result<(), Unobserved> {
        match self
            .expected
            .get(recorded)
            .and_then(|was| Some((&was.address, self.current(provider)?.address)))
        {
            Some((was, now)) if *was != now && !was.is_empty() && !now.is_empty() => {
                Err(hole(format!("the target is now at {now}, but it was at {was}")))
            }
            _ => Ok(()),
        }
    }

    /// Whether objects recorded under `recorded` are in the place that `provider` leads to.
    pub fn is_same_target(&self, recorded: &ProviderAddress, provider: &ProviderAddress) -> bool {
        let was = self.expected.get(recorded).cloned().or_else(|| self.current(recorded));
        recorded == provider || was.map(|it| it.address) == self.current(provider).map(|it| it.address)
    }

    /// What to record for `provider` now. An identity that could not be asked this time is kept.
    pub fn updated(&self, provider: &ProviderAddress, mut now: RecordedBinding) -> RecordedBinding {
        let was = self.expected.get(provider).filter(|was| was.address == now.address);
        now.identity = now.identity.or_else(|| was?.identity.clone());
        now
    }
}
