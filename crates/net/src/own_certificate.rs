//! A server's own self-signed certificate in `SSL_CERT_FILE`.
//!
//! `openssl req -x509` marks its certificate as an authority, and rustls refuses an authority as a server's own even
//! when it is trusted. curl and Python accept it, so people expect it to work.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

/// The object identifier of a common name, in DER.
const COMMON_NAME: [u8; 3] = [0x55, 0x04, 0x03];

/// `None` if the variable names no readable certificates, which leaves everything to the usual settings.
pub(crate) fn tls_settings() -> Option<ClientConfig> {
    let file = std::env::var_os("SSL_CERT_FILE")?;
    let trusted: Vec<_> = CertificateDer::pem_file_iter(file).ok()?.flatten().collect();
    let provider = CryptoProvider::get_default().cloned();
    let provider = provider.unwrap_or_else(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let usual = Verifier::new(provider.clone()).ok()?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().ok()?;
    let verifier = Arc::new(WithOwnCertificates { usual, trusted });
    let mut config = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Some(config)
}

#[derive(Debug)]
struct WithOwnCertificates {
    usual: Verifier,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for WithOwnCertificates {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before this, so they are right.
            Err(Error::InvalidCertificate(CertificateError::Other(other)))
                if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.trusted.iter().any(|trusted| trusted == certificate) =>
            {
                let wrong_name = Error::InvalidCertificate(CertificateError::NotValidForName);
                is_for(certificate, name).then(ServerCertVerified::assertion).ok_or(wrong_name)
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// As in OpenSSL, the common name counts only in a certificate that lists no other names.
fn is_for(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    let Ok(certificate) = webpki::EndEntityCert::try_from(certificate) else { return false };
    match certificate.verify_is_valid_for_subject_name(name) {
        Err(webpki::Error::CertNotValidForName(names)) if names.presented.is_empty() => {
            let name = name.to_str();
            // The identifier, the string's type and its length come before the text.
            certificate.subject().windows(5 + name.len()).any(|field| {
                field[..3] == COMMON_NAME
                    && usize::from(field[4]) == name.len()
                    && field[5..].eq_ignore_ascii_case(name.as_bytes())
            })
        }
        verdict => verdict.is_ok(),
    }
}
