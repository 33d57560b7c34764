//! Puts a provider together.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::process::ExitCode;
use std::sync::Arc;

use crate::context::Client;
use crate::host::erased::{self, Definition};
use crate::schema::{Compiled, Role, is_name};
use crate::{
    Block, Context, DataSource, Diagnostic, Ephemeral, Function, List, Model, Resource, Result, Schema,
    server,
};

/// A provider whose hooks share a client of type `C`.
///
/// ```no_run
/// # use trueform_sdk::prelude::*;
/// #[derive(Model)]
/// struct Config {
///     endpoint: String,
/// }
///
/// struct Api(String);
///
/// async fn connect(config: Config, _: Context) -> Result<Api> {
///     Ok(Api(config.endpoint))
/// }
///
/// fn main() -> std::process::ExitCode {
///     Provider::new("example/shop", connect).serve()
/// }
/// ```
#[must_use]
pub struct Provider<C> {
    address: String,
    prefix: Option<String>,
    config: Block,
    configure: erased::Configure,
    validate: Option<erased::ValidateConfig>,
    client: Option<Client>,
    parts: Vec<AddPart>,
    _client: PhantomData<fn() -> C>,
}

/// Adds one type or function, given the prefix.
type AddPart = fn(&mut Definition, &str) -> Result<()>;

impl<C: Send + Sync + 'static> Provider<C> {
    /// `address` is `namespace/name` or `host/namespace/name`. `configure` makes the client from the
    /// `provider` block. It is not called while that has an unknown value that is no [`Maybe`](crate::Maybe).
    pub fn new<M: Model, F>(
        address: &str,
        configure: impl Fn(M, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<C>> + Send + 'static,
    {
        let configure: erased::Configure = Arc::new(move |config, call| {
            let configured = M::from_object(config).map(|config| configure(config, call.bare()));
            Box::pin(async move { Ok(Arc::new(configured?.await?) as Client) })
        });
        Self::of(address, M::block(), configure)
    }

    /// A provider that has no configuration.
    pub fn with_client(address: &str, client: C) -> Self {
        let client: Client = Arc::new(client);
        let same = client.clone();
        let configure: erased::Configure =
            Arc::new(move |_, _| Box::pin(std::future::ready(Ok(same.clone()))));
        Self { client: Some(client), ..Self::of(address, Block::new(), configure) }
    }

    fn of(address: &str, config: Block, configure: erased::Configure) -> Self {
        let (prefix, validate, client, parts, _client) = Default::default();
        Self { address: address.into(), prefix, config, configure, validate, client, parts, _client }
    }

    /// What the names of types start with, before `_`. By default it is the last part of the address.
    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }

    /// Checks the `provider` block, as [`Resource::validate`] does a resource's.
    pub fn validate<M: Model>(self, validate: fn(&M, &Context) -> Result<()>) -> Self {
        Self {
            validate: Some(Arc::new(move |config, call| validate(&M::from_object(config)?, &call.bare()))),
            ..self
        }
    }

    /// Adds a resource type.
    pub fn resource<R: Resource<Client = C>>(self) -> Self {
        self.with(|all, prefix| add(&mut all.resources, prefix, R::NAME, erased::resource::<R>()))
    }

    /// Adds a data source.
    pub fn data_source<D: DataSource<Client = C>>(self) -> Self {
        self.with(|all, prefix| add(&mut all.data_sources, prefix, D::NAME, erased::data_source::<D>()))
    }

    /// Adds an ephemeral resource type.
    pub fn ephemeral<E: Ephemeral<Client = C>>(self) -> Self {
        self.with(|all, prefix| add(&mut all.ephemerals, prefix, E::NAME, erased::ephemeral::<E>()))
    }

    /// Adds a search for one of the resource types.
    pub fn list<L: List<Resource: Resource<Client = C>>>(self) -> Self {
        self.with(|all, prefix| {
            add(&mut all.lists, prefix, <L::Resource as Resource>::NAME, erased::list::<L>())
        })
    }

    /// Adds a function.
    pub fn function<F: Function>(self) -> Self {
        self.with(|all, _| add(&mut all.functions, "", F::NAME, erased::function::<F>()))
    }

    fn with(mut self, part: AddPart) -> Self {
        self.parts.push(part);
        self
    }

    /// Lists all that is wrong with its names and schemas. [`serve`](Self::serve) does this first.
    pub fn check(&self) -> Result<()> {
        self.define().map(drop)
    }

    /// Serves the host that started this process, until that asks it to end.
    ///
    /// With the argument `-debug` it needs no host: it prints a value for `TF_REATTACH_PROVIDERS`, and
    /// serves until it is interrupted.
    pub fn serve(self) -> ExitCode {
        server::main(self.define())
    }

    pub(crate) fn define(&self) -> Result<Definition> {
        let parts = Vec::from_iter(self.address.split('/'));
        let name = parts.last().copied().unwrap_or_default();
        let prefix = format!("{}_", self.prefix.as_deref().unwrap_or(name));
        let mut faults = Vec::new();
        let is_part =
            |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-.:".contains(c));
        if !matches!(parts.len(), 2 | 3) || !parts.iter().all(is_part) {
            faults.push(format!("{:?}: an address is namespace/name or host/namespace/name", self.address));
        }
        if prefix == "_" || !is_name(&prefix.replace('-', "_")) {
            faults.push(format!("{prefix:?}: a prefix has only the characters a-z, 0-9, _ and -"));
        }
        let config = Compiled::new(Schema::new(self.config.clone()), Role::Provider).or_else(|error| {
            faults.push(placed("provider", &error));
            Compiled::new(Schema::new(Block::new()), Role::Provider)
        })?;
        let mut all = Definition {
            address: self.address.clone(),
            config: Arc::new(config),
            configure: self.configure.clone(),
            validate: self.validate.clone(),
            client: self.client.clone(),
            resources: BTreeMap::new(),
            data_sources: BTreeMap::new(),
            ephemerals: BTreeMap::new(),
            lists: BTreeMap::new(),
            functions: BTreeMap::new(),
        };
        faults.extend(self.parts.iter().filter_map(|add| Some(add(&mut all, &prefix).err()?.problem.detail)));
        for name in all.lists.keys() {
            if all.resources.get(name).is_none_or(|resource| resource.schema.identity.is_none()) {
                faults.push(format!(
                    "{name}: a listing needs a resource type of the provider that has an identity"
                ));
            }
        }
        if faults.is_empty() {
            Ok(all)
        } else {
            Err(Diagnostic::error("Invalid provider", faults.join("\n")))
        }
    }
}

fn add<T>(all: &mut BTreeMap<String, T>, prefix: &str, name: &str, part: Result<T>) -> Result<()> {
    let full = format!("{prefix}{name}");
    let fault = match part {
        _ if !is_name(name) => format!("{full}: a name has only the characters a-z, 0-9 and _"),
        Err(error) => placed(&full, &error),
        Ok(_) if all.contains_key(&full) => format!("{full}: the name is used twice"),
        Ok(part) => {
            all.insert(full, part);
            return Ok(());
        }
    };
    Err(Diagnostic::invalid(fault))
}

fn placed(owner: &str, error: &Diagnostic) -> String {
    Vec::from_iter(error.detail().lines().map(|fault| format!("{owner}.{fault}"))).join("\n")
}
