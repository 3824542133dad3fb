//! Trusts the certificates that the user names, besides the system's.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

pub fn trusting(named: &[CertificateDer<'static>], provider: CryptoProvider) -> Result<ClientConfig, Error> {
    let provider = Arc::new(provider);
    let system = rustls_platform_verifier::Verifier::new(Arc::clone(&provider)).ok();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(named.to_vec());
    let of_named = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build();
    let of_named = of_named.map_err(|error| Error::General(error.to_string()))?;
    let verifier = Arc::new(Verifier { system, of_named, named: named.to_vec() });
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// The named certificates are checked by rustls, so that they mean the same on every system. There is one exception.
/// `openssl req -x509` marks a self-signed certificate as a CA's, and rustls refuses a CA certificate from a server.
/// Like Node, this accepts one if the user has named that very certificate.
#[derive(Debug)]
struct Verifier {
    /// `None` in a container without system certificates.
    system: Option<rustls_platform_verifier::Verifier>,
    of_named: Arc<WebPkiServerVerifier>,
    named: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.of_named.verify_server_cert(presented, intermediates, name, ocsp, now) {
            // rustls raises this error, which has no public type, after checking the dates but before the host name.
            Err(error)
                if self.named.contains(presented) && error.to_string().contains("CaUsedAsEndEntity") =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            Err(error) => self.system.as_ref().ok_or(error)?.verify_server_cert(
                presented,
                intermediates,
                name,
                ocsp,
                now,
            ),
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.of_named.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.of_named.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.of_named.supported_verify_schemes()
    }
}
