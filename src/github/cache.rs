//! Files that save requests between commands. Any trouble with one only costs those requests.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::credentials::{Credentials, Source};
use super::endpoint::Endpoint;

/// Part of every name and checksum, so that builds which store different things share nothing.
const VERSION: &str = concat!("1 ", env!("CARGO_PKG_VERSION"));
/// Tokens that rotate leave files that nothing will open again.
const UNUSED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// What one identity has kept of one server.
pub struct Cache {
    directory: Option<PathBuf>,
    /// A hash, never the token.
    identity: String,
}

fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}

impl Cache {
    pub fn new(directory: Option<PathBuf>, endpoint: &Endpoint, credentials: &Credentials) -> Self {
        let who = match &credentials.0 {
            Source::Token(token) => token.expose_secret(),
            Source::App(app) => app.id(),
        };
        let identity = digest(&[VERSION, endpoint.graphql.as_str(), who].map(str::as_bytes));
        Self { directory, identity }
    }

    /// The directory, and the name of the file for `key`.
    fn place(&self, key: &str) -> Option<(&Path, String)> {
        Some((self.directory.as_deref()?, digest(&[self.identity.as_bytes(), key.as_bytes()])))
    }

    /// The checksum covers the identity too, which only a holder of the token can work out.
    fn checksum(&self, name: &str, json: &[u8]) -> String {
        digest(&[self.identity.as_bytes(), name.as_bytes(), json]) + "\n"
    }

    pub fn load<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let (directory, name) = self.place(key)?;
        let bytes = fs::read(directory.join(&name)).ok()?;
        let (checksum, json) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        if checksum != self.checksum(&name, json).as_bytes() {
            return None;
        }
        serde_json::from_slice(json).ok()
    }

    pub fn save(&self, key: &str, value: &impl Serialize) {
        if let Some((directory, name)) = self.place(key) {
            self.replace(directory, &name, value).ok();
        }
    }

    fn replace(&self, directory: &Path, name: &str, value: &impl Serialize) -> io::Result<()> {
        let (json, path) = (serde_json::to_vec(value)?, directory.join(name));
        if !path.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            sweep(directory)?;
        }
        // A temporary file is its owner's alone.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(self.checksum(name, &json).as_bytes())?;
        file.write_all(&json)?;
        file.persist(path)?;
        Ok(())
    }
}

fn sweep(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let written = entry.metadata().and_then(|it| it.modified());
        if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > UNUSED_FOR)) {
            fs::remove_file(entry.path()).ok();
        }
    }
    Ok(())
}
