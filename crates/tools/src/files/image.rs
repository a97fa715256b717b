//! Images for the model. One that is too large to send is scaled down.

use std::io::Cursor;

use agent_core::text::thousands;
use agent_core::{Image, ToolError, ToolOutput};
use base64::prelude::{BASE64_STANDARD, Engine};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// Services take 5 MiB of Base64, which holds this many bytes.
const LARGEST_IMAGE: usize = (5 << 20) / 4 * 3;
/// Services refuse an image with a longer side.
const LONGEST_SIDE: usize = 8000;
/// Models see no more detail than this.
const SCALED_SIDE: usize = 2000;
/// A small file can claim any size.
const MOST_PIXELS: usize = 64_000_000;

/// Rows of 8-bit samples.
struct Pixels {
    size: (usize, usize),
    channels: usize,
    samples: Vec<u8>,
}

pub(super) fn read(media_type: &str, bytes: &[u8]) -> Result<ToolOutput, ToolError> {
    let size = thousands(bytes.len() as u64);
    let is_too_long = dimensions(media_type, bytes).is_some_and(|(width, height)| width.max(height) > LONGEST_SIDE);
    if bytes.len() <= LARGEST_IMAGE && !is_too_long {
        return Ok(output(format!("[An image: {media_type}, {size} bytes.]"), media_type, bytes));
    }
    let unfit = |why: String| {
        format!(
            "The image, of {size} bytes, is too large to send, and cannot be scaled down: {why}. Read a smaller copy."
        )
    };
    let original = decode(media_type, bytes).map_err(unfit)?;
    let (width, height) = original.size;
    let mut side = SCALED_SIDE.min(width.max(height));
    loop {
        let scaled = original.scaled(side);
        let png = scaled.to_png().map_err(|error| unfit(error.to_string()))?;
        if png.len() <= LARGEST_IMAGE {
            let (new_width, new_height) = scaled.size;
            let text = format!(
                "[An image: {media_type}, {size} bytes, {width}x{height}, scaled down to {new_width}x{new_height}.]"
            );
            return Ok(output(text, "image/png", &png));
        }
        side = side * 2 / 3;
    }
}

/// A smaller copy for a server that has refused `image`: within `longest_side` pixels, or else half as long.
/// `None` if it is within that limit already, or cannot be decoded.
pub fn scale_image(image: &Image, longest_side: Option<usize>) -> Option<Image> {
    let bytes = BASE64_STANDARD.decode(&image.base64).ok()?;
    let media_type = agent_core::images::media_type(&bytes)?;
    let side = dimensions(media_type, &bytes).map(|(width, height)| width.max(height))?;
    let wanted = Some(longest_side.unwrap_or(side / 2)).filter(|wanted| (1..side).contains(wanted))?;
    let png = decode(media_type, &bytes).ok()?.scaled(wanted).to_png().ok()?;
    Some(Image::new("image/png", BASE64_STANDARD.encode(png)))
}

fn output(text: String, media_type: &str, bytes: &[u8]) -> ToolOutput {
    let mut output = ToolOutput::new(text).summary("image");
    output.images.push(Image::new(media_type, BASE64_STANDARD.encode(bytes)));
    output
}

fn jpeg_decoder(bytes: &[u8]) -> JpegDecoder<Cursor<&[u8]>> {
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
    JpegDecoder::new_with_options(Cursor::new(bytes), options.set_max_width(usize::MAX).set_max_height(usize::MAX))
}

fn dimensions(media_type: &str, bytes: &[u8]) -> Option<(usize, usize)> {
    match media_type {
        "image/png" => {
            let (width, height) = png::Decoder::new(Cursor::new(bytes)).read_header_info().ok()?.size();
            Some((width as usize, height as usize))
        }
        "image/jpeg" => {
            let mut decoder = jpeg_decoder(bytes);
            decoder.decode_headers().ok()?;
            decoder.dimensions()
        }
        _ => None,
    }
}

fn decode(media_type: &str, bytes: &[u8]) -> Result<Pixels, String> {
    let size = dimensions(media_type, bytes).ok_or("only a sound PNG or JPEG can")?;
    let pixels = size.0.saturating_mul(size.1);
    if pixels == 0 || pixels > MOST_PIXELS {
        return Err(format!("it has {}x{} pixels, and the limit is 64 million", size.0, size.1));
    }
    let samples = if media_type == "image/png" {
        png_samples(bytes).map_err(|error| error.to_string())?
    } else {
        jpeg_decoder(bytes).decode().map_err(|error| error.to_string())?
    };
    match samples.len() / pixels {
        channels @ 1..=4 => Ok(Pixels { size, channels, samples }),
        _ => Err("it is damaged".into()),
    }
}

fn png_samples(bytes: &[u8]) -> Result<Vec<u8>, png::DecodingError> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut samples = vec![0; reader.output_buffer_size().unwrap_or(0)];
    reader.next_frame(&mut samples)?;
    Ok(samples)
}

impl Pixels {
    /// Each new pixel is the mean of those that it covers.
    fn scaled(&self, longest_side: usize) -> Self {
        let (width, height) = self.size;
        let [new_width, new_height] = [width, height].map(|side| (side * longest_side / width.max(height)).max(1));
        let covered = |index: usize, old: usize, new: usize| index * old / new..(index + 1) * old / new;
        let mut samples = Vec::with_capacity(new_width * new_height * self.channels);
        for rows in (0..new_height).map(|y| covered(y, height, new_height)) {
            for columns in (0..new_width).map(|x| covered(x, width, new_width)) {
                let mut sums = [0; 4];
                for row in rows.clone() {
                    let run =
                        &self.samples[(row * width + columns.start) * self.channels..][..columns.len() * self.channels];
                    run.iter().enumerate().for_each(|(at, sample)| sums[at % self.channels] += usize::from(*sample));
                }
                samples.extend(sums[..self.channels].iter().map(|sum| (sum / (rows.len() * columns.len())) as u8));
            }
        }
        Self { size: (new_width, new_height), channels: self.channels, samples }
    }

    fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.size.0 as u32, self.size.1 as u32);
        encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][self.channels - 1]);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.samples)?;
        writer.finish()?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(pixels: &Pixels) -> (String, Pixels, usize) {
        let output = read("image/png", &pixels.to_png().unwrap()).unwrap();
        let bytes = BASE64_STANDARD.decode(output.images[0].base64.as_bytes()).unwrap();
        (output.text, decode("image/png", &bytes).unwrap(), bytes.len())
    }

    #[test]
    fn an_image_of_too_many_bytes_is_scaled_until_it_fits() {
        let mut samples = vec![0; 1500 * 1000 * 4];
        fastrand::Rng::with_seed(1).fill(&mut samples);
        let (text, scaled, bytes) = sent(&Pixels { size: (1500, 1000), channels: 4, samples });
        assert!(text.ends_with("1500x1000, scaled down to 1000x666.]"), "{text}");
        assert!(scaled.size == (1000, 666) && bytes <= LARGEST_IMAGE);
    }

    #[test]
    fn a_very_long_image_keeps_its_picture() {
        let samples = (0..10 * 10_000).map(|at| if at < 50_000 { 10 } else { 200 }).collect();
        let (_, scaled, _) = sent(&Pixels { size: (10, 10_000), channels: 1, samples });
        assert_eq!((scaled.size, scaled.samples), ((2, 2000), [[10; 2000], [200; 2000]].concat()));
    }

    #[test]
    fn a_very_wide_jpeg_is_sent_as_a_smaller_png() {
        let image = &read("image/jpeg", include_bytes!("red_then_blue.jpg")).unwrap().images[0];
        let scaled = decode("image/png", &BASE64_STANDARD.decode(image.base64.as_bytes()).unwrap()).unwrap();
        let is_bright = |column: usize| [0, 1, 2].map(|channel| scaled.samples[column * 3 + channel] > 150);
        assert_eq!(scaled.size, (2000, 3));
        assert_eq!([is_bright(0), is_bright(1999)], [[true, false, false], [false, false, true]]);
    }

    #[test]
    fn one_that_cannot_be_decoded_says_why() {
        let error = read("image/jpeg", &vec![0xFF; LARGEST_IMAGE + 1]).unwrap_err().to_string();
        assert!(error.contains("only a sound PNG or JPEG can. Read a smaller copy."), "{error}");
    }
}
