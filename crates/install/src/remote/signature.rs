//! OpenPGP signatures. A key's expiry is not checked: many releases have outlived the key that signed them.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::types::KeyDetails;

/// The id of the key, among those in the `armored` texts, that made `signature` over `content`.
pub fn signer(content: &[u8], signature: &[u8], armored: &[&str]) -> Result<String, String> {
    let (signature, _) = DetachedSignature::from_reader_single(signature)
        .map_err(|error| format!("the signature of its checksums cannot be read ({error})"))?;
    let keys = armored
        .iter()
        .filter_map(|text| SignedPublicKey::from_string_many(text).ok())
        .flat_map(|(keys, _)| keys);
    let made_it = |key: &SignedPublicKey| {
        let mut subkeys = key.public_subkeys.iter();
        signature.verify(key, content).is_ok()
            || subkeys.any(|subkey| signature.verify(subkey, content).is_ok())
    };
    let key = keys.flatten().find(made_it);
    let key = key
        .ok_or("the signature of its checksums was not made over them by any key that the registry lists")?;
    Ok(key.legacy_key_id().to_string().to_uppercase())
}
