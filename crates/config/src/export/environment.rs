//! Reads the variables of the exporters. A bad one is ignored, and named once among the problems.

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Host, absolute, file};

pub struct Environment<'a> {
    pub host: &'a Host,
    pub problems: &'a mut Vec<String>,
}

impl Environment<'_> {
    /// The first of `names` that is set and valid.
    pub fn read<T>(
        &mut self,
        names: &[impl AsRef<str>],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        names.iter().map(AsRef::as_ref).find_map(|name| {
            let parsed = parse(self.host.var(name)?.trim());
            let problem = parsed.as_ref().err().map(|problem| format!("{name} is ignored: {problem}"));
            self.problems.extend(problem.filter(|problem| !self.problems.contains(problem)));
            parsed.ok()
        })
    }

    /// The certificates to trust for `url` besides the system's: those in the file that the first valid variable of
    /// `names` gives, and those in `NODE_EXTRA_CA_CERTS`.
    pub fn certificates(&mut self, url: &url::Url, names: &[String]) -> Vec<CertificateDer<'static>> {
        if url.scheme() != "https" {
            return Vec::new();
        }
        let cwd = &self.host.cwd;
        let load = |path: &str| {
            let text = file::text(&absolute(cwd, path));
            bundle(&text.map_err(|error| format!("its file can't be read ({error})"))?)
        };
        let found = [self.read(names, load), self.read(&["NODE_EXTRA_CA_CERTS"], load)];
        found.map(Option::unwrap_or_default).concat()
    }
}

/// The usable certificates of a PEM file. Damaged ones are skipped.
fn bundle(pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let is_usable = |certificate: &CertificateDer| RootCertStore::empty().add(certificate.clone()).is_ok();
    let usable: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().filter(is_usable).collect();
    if usable.is_empty() { Err("its file holds no certificate in PEM form".into()) } else { Ok(usable) }
}
