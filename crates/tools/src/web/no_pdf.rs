//! What is left of reading PDFs in a build without the feature `pdf`.

use cxagent_os::Spawner;

/// Returns at once: this build reads no PDFs.
pub fn read_pdf_if_asked() {}

pub(crate) async fn read_pdf(_: Vec<u8>, _: &Spawner) -> (String, Option<String>) {
    let why = "This program was built without the feature \"pdf\", so it cannot read a PDF. A command such as \
               pdftotext can.";
    (String::new(), Some(why.into()))
}
