//! What a remote's URL points to, whichever way it is spelled.

use std::path::{Path, PathBuf};

use oncue_base::text::fingerprint;

use crate::project::resolve;

/// Some servers put one of these before their name for one protocol.
const HOST_PREFIXES: [&str; 3] = ["www.", "ssh.", "altssh."];
/// Azure's URLs for ssh and Bitbucket's for https start their path with one of these.
const PATH_PREFIXES: [&str; 2] = ["v3/", "scm/"];

#[derive(Debug, PartialEq)]
pub enum Remote {
    /// This is a host and a path, with no protocol, user, password or port.
    Network(String),
    /// This is a folder or a bundle on one of the machine's disks.
    Local(PathBuf),
}

impl Remote {
    /// A relative path starts from the project.
    pub fn parse(url: &str, project: &Path) -> Self {
        let local = |path: &str| {
            let path = resolve(&project.join(path));
            match path.parent() {
                Some(checkout) if path.ends_with(".git") => Self::Local(checkout.to_owned()),
                _ => Self::Local(path),
            }
        };

        if let Some(path) = url.strip_prefix("file://") {
            return local(path);
        }
        if let Some((_, rest)) = url.split_once("://") {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            return Self::network(authority, path);
        }
        match url.split_once(':') {
            Some((authority, path)) if !authority.contains('/') => Self::network(authority, path),
            _ => local(url),
        }
    }

    fn network(authority: &str, path: &str) -> Self {
        let host = authority.rsplit('@').next().unwrap_or_default();
        let host = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        let host = host.to_lowercase();

        let path = path.split(['?', '#']).next().unwrap_or_default();
        let path = path.to_lowercase().replace("/_git/", "/");
        let path = path.trim_matches('/').trim_end_matches(".git");

        Self::Network(format!(
            "{}/{}",
            without_prefix(&host, &HOST_PREFIXES),
            without_prefix(path, &PATH_PREFIXES)
        ))
    }

    /// Only this hash is ever stored, so that no credential can be, wherever a URL has one.
    pub fn hash(&self) -> String {
        let hash = match self {
            Self::Network(address) => fingerprint(&[address]),
            Self::Local(path) => fingerprint(&[&path.to_string_lossy()]),
        };
        format!("{hash:016x}")
    }

    /// Whether a clone of it would get the name that this folder has.
    pub fn has_name_of(&self, folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default().to_ascii_lowercase();
        matches!(self, Self::Network(address) if Path::new(address).ends_with(name))
    }
}

fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    let mut rests = prefixes.iter().filter_map(|start| text.strip_prefix(start));
    rests.next().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Remote {
        Remote::parse(url, Path::new("/absent/shop"))
    }

    #[test]
    fn each_spelling_of_a_remote_is_the_same_remote() {
        for url in [
            "git@example.com:acme/shop.git",
            "example.com:/acme/shop",
            "ssh://git@ssh.example.com:443/acme/shop.git",
            "https://Example.com/Acme/Shop/",
            "https://dev:p@ss@www.example.com/acme/shop.git?token=1",
            "git://example.com/acme/shop.git/",
            "git@ssh.example.com:v3/acme/shop",
            "https://example.com/acme/_git/shop",
        ] {
            let expected = Remote::Network("example.com/acme/shop".to_owned());
            assert_eq!(parse(url), expected, "{url}");
        }
    }

    #[test]
    fn another_owner_name_or_host_is_another_remote() {
        let shop = parse("git@example.com:acme/shop").hash();
        for url in [
            "git@example.com:dev/shop",
            "git@example.com:acme/shop2",
            "git@example.org:acme/shop",
        ] {
            assert_ne!(parse(url).hash(), shop, "{url}");
        }
    }

    #[test]
    fn a_path_is_local_even_with_a_colon() {
        for url in ["/absent/a:b", "file:///absent/a:b", "/absent/a:b/.git"] {
            assert_eq!(parse(url), Remote::Local("/absent/a:b".into()), "{url}");
        }
    }
}
