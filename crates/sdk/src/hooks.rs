//! The traits that authors implement.

use std::future::ready;

use crate::diagnostic::Cause;
use crate::{Context, Diagnostic, Field, Model, Plan, Result, Stored};

fn no_hook<T>() -> Result<T> {
    Err(Diagnostic::error("Not implemented", "").caused_by(Cause::NoHook))
}

/// Something that the provider creates, reads, updates and deletes. Write the hooks as `async fn`.
pub trait Resource: Model {
    /// The type's name after the provider's prefix.
    const NAME: &str;

    /// Raise it when stored objects no longer fit, and write [`upgrade`](Self::upgrade).
    const VERSION: u64 = 0;

    /// What the provider's configuration makes. Hooks reach it through their [`Context`].
    type Client: Send + Sync + 'static;

    /// Creates the planned object, and returns it with its unknown values decided.
    ///
    /// If a later step can fail, call [`Context::save`] as soon as the object exists.
    fn create(self, cx: Context<Self::Client>) -> impl Future<Output = Result<Self>> + Send;

    /// Returns the object as it is now. `None` means that the platform said that it is gone; where that
    /// cannot be told, return [`Diagnostic::not_observed`].
    fn read(self, cx: Context<Self::Client>) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// Turns `prior` into the planned object. [`Context::changed`] tells where they differ.
    fn update(self, prior: Self, cx: Context<Self::Client>) -> impl Future<Output = Result<Self>> + Send;

    /// Deletes the object. One that is gone already should be no error.
    fn delete(self, cx: Context<Self::Client>) -> impl Future<Output = Result<()>> + Send;

    /// Checks a configuration, with its defaults, after the checks of single attributes have passed.
    ///
    /// It waits while a value is unknown that is no [`Maybe`](crate::Maybe): hosts ask again before they apply.
    fn validate(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Adjusts the plan of each create and update, and of an object that has not changed.
    fn plan(_plan: &mut Plan<Self>, _cx: Context) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// Returns enough of the object that `id` names for [`read`](Self::read) to find it.
    ///
    /// Without this hook, the id is the resource's identity if that is one string. Otherwise the type
    /// cannot be imported by id.
    fn import(_id: &str, _cx: Context<Self::Client>) -> impl Future<Output = Result<Self>> + Send {
        ready(no_hook())
    }

    /// Converts an object that was stored under an older [`VERSION`](Self::VERSION).
    fn upgrade(_stored: &Stored, _cx: &Context) -> Result<Self> {
        no_hook()
    }

    /// Takes over an object of another type, for a `moved` block. `None` refuses that type.
    fn move_from(_stored: &Stored, _cx: &Context) -> Result<Option<Self>> {
        Ok(None)
    }
}

/// Something that the provider only reads.
pub trait DataSource: Model {
    /// The type's name after the provider's prefix.
    const NAME: &str;

    /// What the provider's configuration makes.
    type Client: Send + Sync + 'static;

    /// Returns the configuration with its computed values.
    fn read(self, cx: Context<Self::Client>) -> impl Future<Output = Result<Self>> + Send;

    /// As [`Resource::validate`].
    fn validate(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// Something that lasts for one run and is in no plan or state, such as a token.
pub trait Ephemeral: Model {
    /// The type's name after the provider's prefix.
    const NAME: &str;

    /// What the provider's configuration makes.
    type Client: Send + Sync + 'static;

    /// Returns the configuration with its computed values. The later hooks get only [`Context::private`].
    fn open(self, cx: Context<Self::Client>) -> impl Future<Output = Result<Self>> + Send;

    /// Extends its life, at the time that [`Context::renew_at`] gave.
    fn renew(_cx: Context<Self::Client>) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// Ends its life.
    fn close(_cx: Context<Self::Client>) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// As [`Resource::validate`].
    fn validate(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// A search for the objects of a resource type that has an identity. The model holds its filters.
pub trait List: Model {
    /// What it finds. The search has that type's name.
    type Resource: Resource;

    /// Returns all that match. A partial answer must be an error, or the rest would pass for absent.
    fn list(
        self,
        cx: Context<<Self::Resource as Resource>::Client>,
    ) -> impl Future<Output = Result<Vec<Self::Resource>>> + Send;

    /// As [`Resource::validate`].
    fn validate(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// A pure function. The model's attributes are its parameters, in order.
///
/// A parameter takes null if it is an `Option`, and unknown values if it is a [`Maybe`](crate::Maybe). The
/// first paragraph of the model's description is the function's summary.
pub trait Function: Model {
    /// Its name, which has no prefix.
    const NAME: &str;

    /// What it returns.
    type Output: Field;

    /// An error [`at`](Diagnostic::at) a parameter's name points at that argument.
    fn call(self) -> Result<Self::Output>;
}
