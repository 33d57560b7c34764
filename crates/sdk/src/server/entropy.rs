//! TLS with randomness straight from the operating system.
//!
//! The first use of AWS-LC's own generator spends some 50 ms on measuring CPU jitter, which is thirty times the
//! rest of a provider's start. Ed25519 and X25519 need nothing but 32 random bytes, so they can do without it.
//! Only a host that offers no X25519 still pays.

use aws_lc_rs::agreement::{self, PrivateKey, PublicKey, UnparsedPublicKey, X25519};
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, GetRandomFailed, SecureRandom, SharedSecret, SupportedKxGroup,
};
use rustls::{Error, NamedGroup, PeerMisbehaved};

/// All of an Ed25519 key in PKCS #8 but its seed (RFC 8410).
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(super) fn provider() -> CryptoProvider {
    CryptoProvider {
        secure_random: &System,
        kx_groups: vec![&System, kx_group::SECP256R1],
        ..default_provider()
    }
}

/// A new signing key, in PKCS #8.
pub(super) fn signing_key() -> Result<Vec<u8>, Error> {
    Ok([ED25519_PREFIX, &seed()?].concat())
}

fn seed() -> Result<[u8; 32], GetRandomFailed> {
    let mut seed = [0; 32];
    System.fill(&mut seed).map(|()| seed)
}

#[derive(Debug)]
struct System;

impl SecureRandom for System {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(bytes).map_err(|_| GetRandomFailed)
    }
}

impl SupportedKxGroup for System {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private = PrivateKey::from_private_key(&X25519, &seed()?).map_err(|_| GetRandomFailed)?;
        let public = private.compute_public_key().map_err(|_| GetRandomFailed)?;
        Ok(Box::new(Exchange { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

struct Exchange {
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let invalid = Error::from(PeerMisbehaved::InvalidKeyShare);
        agreement::agree(&self.private, UnparsedPublicKey::new(&X25519, peer), invalid, |secret| {
            Ok(secret.into())
        })
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}
