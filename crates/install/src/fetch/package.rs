//! Brings a package from wherever its source says, into a directory.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use trueform_os::files::{Limit, symlink};
use trueform_os::{Env, Error, ErrorKind, Result};
use url::Url;

use crate::fetch::source::Getter;
use crate::fetch::{Bounds, Format, Headers, Progress, Reply, Source, bearer, git, host_of, netrc, unpack};
use crate::oci::Repository;
use crate::remote::Remote;

const BOUNDS: Bounds = Bounds { bytes: 1 << 30, entries: 200_000, allows_links: true };
/// A page may name the package's real source, which may be another such page.
const MOST_HOPS: usize = 10;

/// Returns an object's contents, by its URL.
pub type ObjectGetter = fn(&str, Env) -> Result<Vec<u8>>;

/// The clouds' object stores, whose clients are the backends'.
#[derive(Clone, Copy)]
pub struct Buckets {
    pub s3: ObjectGetter,
    pub gcs: ObjectGetter,
}

pub(crate) struct Fetcher<'f> {
    pub remote: &'f Remote,
    pub buckets: Buckets,
    pub give_up: git::GiveUp<'f>,
}

impl Fetcher<'_> {
    /// `dir` must not exist. Returns the subdirectory that a page on the way has chosen, if any.
    pub fn fetch(&self, source: &Source, dir: &Path, progress: Progress) -> Result<String> {
        let mut source = source.clone();
        let mut chosen = String::new();
        for _ in 0..MOST_HOPS {
            tracing::info!("fetching {source}");
            let mut url = source.url.clone();
            match (source.kind, Source::take_format(&mut url)?) {
                (Getter::Git, _) => {
                    return git::check_out(url, dir, self.env(), self.give_up).map(|()| chosen);
                }
                (Getter::Oci, _) => {
                    return self.archive(&source, url, Some(Format::Zip), dir, progress).map(|()| chosen);
                }
                (Getter::Http, format) if source.token.is_some() => {
                    return self.archive(&source, url, format, dir, progress).map(|()| chosen);
                }
                (_, format @ Some(_)) => {
                    return self.archive(&source, url, format, dir, progress).map(|()| chosen);
                }
                // A link, so that later edits count, as they do for OpenTofu.
                (Getter::File, None) => {
                    return Ok(symlink(local_path(&url)?, dir).map(|()| chosen)?);
                }
                (Getter::S3 | Getter::Gcs, None) => {
                    return Err("it is not an archive. Name a .zip or .tar.gz object".into());
                }
                (Getter::Http, None) => {
                    url.query_pairs_mut().append_pair("terraform-get", "1");
                    let page = self.remote.hosts.http.get(&url, &self.login(&url)?)?;
                    let page = page.successful().map_err(|error| with_login_advice(error, &url))?;
                    let (next, inner) = page.named_source(meta_tag(&String::from_utf8_lossy(&page.body)))?;
                    (source, chosen) = (next, format!("{inner}/{chosen}").trim_matches('/').to_owned());
                }
            }
        }
        Err("its pages lead from one to the next without end".into())
    }

    fn env(&self) -> &Env {
        &self.remote.hosts.env
    }

    fn login(&self, url: &Url) -> Result<Headers> {
        netrc::headers(url, self.env())
    }

    /// Without a `format`, its first bytes tell.
    fn archive(
        &self,
        source: &Source,
        mut url: Url,
        format: Option<Format>,
        dir: &Path,
        progress: Progress,
    ) -> Result<()> {
        let checksum = Source::take(&mut url, "checksum");
        let mut file = NamedTempFile::new_in(dir.parent().unwrap_or(dir))?;
        let mut store =
            |bytes: Vec<u8>| file.write_all(&bytes).map(|()| format!("{:x}", Sha256::digest(bytes)));
        let digest = match source.kind {
            Getter::S3 => store((self.buckets.s3)(url.as_str(), self.env().clone())?)?,
            Getter::Gcs => store((self.buckets.gcs)(url.as_str(), self.env().clone())?)?,
            Getter::Oci => {
                let (repository, reference) = Repository::of_source(&url)?;
                let client = self.remote.oci(&repository);
                let digest = client.module_archive(&reference)?;
                client.download(&digest, file.as_file(), BOUNDS.bytes, progress).map(|()| digest.0)?
            }
            Getter::File => store(Limit::Stored.read(local_path(&url)?)?)?,
            _ => {
                let download = |headers| {
                    self.remote.hosts.http.download(&url, &headers, file.as_file(), BOUNDS.bytes, progress)
                };
                match &source.token {
                    Some(token) => download(bearer(token.0.as_deref()))?,
                    None => download(self.login(&url)?).map_err(|it| with_login_advice(it, &url))?,
                }
            }
        };
        match checksum.as_deref().map(|checksum| checksum.strip_prefix("sha256:").unwrap_or(checksum)) {
            Some(wanted) if wanted.len() != digest.len() => {
                Err("its checksum is not SHA-256, the only kind that is checked".into())
            }
            Some(wanted) if !wanted.eq_ignore_ascii_case(&digest) => {
                Err(format!("its checksum is {digest}, not the one asked for").into())
            }
            _ => unpack(format, file.path(), dir, BOUNDS)
                .map_err(|error| format!("it cannot be unpacked: {error}").into()),
        }
    }
}

fn with_login_advice(error: Error, url: &Url) -> Error {
    match error.kind {
        ErrorKind::Denied => {
            error.advice(format!("If it needs a login, put one for {} in ~/.netrc", host_of(url)))
        }
        _ => error,
    }
}

fn local_path(url: &Url) -> Result<PathBuf> {
    let path = url.to_file_path().map_err(|()| "it names no file of this machine")?;
    if path.exists() { Ok(path) } else { Err(format!("{} does not exist", path.display()).into()) }
}

impl Reply {
    /// The source that the `X-Terraform-Get` header names, or else the body.
    pub fn named_source(&self, in_body: Option<String>) -> Result<(Source, String), String> {
        let place = crate::fetch::shown(&self.url);
        let named = self.header("x-terraform-get").map(str::to_owned).or(in_body);
        let named = named.ok_or(format!(
            "{place} is not an archive, and names no source. For a repository, write git:: in front"
        ))?;
        let is_relative = ["/", "./", "../"].iter().any(|start| named.starts_with(start));
        let named = if is_relative { self.link(&named)?.into() } else { named };
        let (source, subdirectory) =
            Source::parse(&named).map_err(|cause| format!("{place} names a source, but {cause}"))?;
        // A server has no business with this machine's files.
        if source.url.scheme() == "file" {
            Err(format!("{place} names a local file"))
        } else {
            Ok((source, subdirectory))
        }
    }
}

/// The content of `<meta name="terraform-get" content="...">`.
fn meta_tag(page: &str) -> Option<String> {
    let tag = page
        .split('<')
        .find(|tag| tag.to_lowercase().starts_with("meta") && tag.contains("terraform-get"))?;
    let quoted = tag.split_once("content=")?.1;
    let quote = quoted.chars().next().filter(|quote| "\"'".contains(*quote))?;
    Some(quoted[1..].split(quote).next()?.replace("&amp;", "&"))
}

/// The directory at `path` within `package`, from there. A part that is `*` stands for the only entry.
pub fn subdirectory(package: &Path, path: &str) -> Result<PathBuf, String> {
    let (mut found, missing) = (PathBuf::new(), || format!("the package has no directory {path:?}"));
    for part in path.split('/').filter(|part| !part.is_empty()) {
        let Some(start) = part.strip_suffix('*') else {
            found.push(part);
            continue;
        };
        let names =
            fs::read_dir(package.join(&found)).into_iter().flatten().flatten().map(|entry| entry.file_name());
        match &names.filter(|name| name.to_string_lossy().starts_with(start)).collect::<Vec<_>>()[..] {
            [only] => found.push(only),
            _ => return Err(missing()),
        }
    }
    let real = package.join(&found).canonicalize().ok().zip(package.canonicalize().ok());
    real.filter(|(inner, package)| inner.is_dir() && inner.starts_with(package))
        .map(|_| found)
        .ok_or_else(missing)
}
