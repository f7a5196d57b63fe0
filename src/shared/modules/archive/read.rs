//! Going through an archive's members, whatever its format.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use ruzstd::decoding::FrameDecoder;
use tar::EntryType;
use zip::ExtraField;

use super::sparse::Layout;
use super::{Archive, Format};
use crate::refuse;
use crate::system::{IoContext, Result, clock};

const ARCHIVE: &str = "the archive";

pub struct Header {
    pub name: PathBuf,
    pub body: Body,
    pub mode: Option<u32>,
    pub mtime: Option<i64>,
    pub user: Option<Account>,
    pub group: Option<Account>,
    /// If it has holes, the size of the rest.
    pub sparse_size: Option<u64>,
}

/// The name, which wins if this machine knows it, and the ID.
pub type Account = (String, u32);

pub enum Body {
    File,
    Folder,
    Symlink(PathBuf),
    Hardlink(PathBuf),
    Pipe,
    /// The kind, and the major and minor numbers.
    Device(nix::sys::stat::SFlag, u32, u32),
}

pub type Visitor<'a> = &'a mut dyn FnMut(Header, &mut dyn Read) -> Result<()>;

impl Archive {
    pub(super) fn read(&self, visit: Visitor) -> Result<()> {
        let mut file = BufReader::new(&self.file);
        file.rewind().doing("read", ARCHIVE)?;
        match self.format {
            Format::Tar => read_tar(decompressed(file).doing("read", ARCHIVE)?, visit),
            Format::Zip => read_zip(file, self.password.as_deref(), visit),
        }
    }
}

fn decompressed<'a>(mut file: BufReader<&'a File>) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(Gzip(Some(flate2::bufread::GzDecoder::new(file)))),
        [b'B', b'Z', b'h', _, b'1', b'A', ..] => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(file))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Zstd(file, FrameDecoder::new()))
        }
        _ => Box::new(file),
    })
}

/// Any number of gzip streams, and then any padding.
struct Gzip<R>(Option<flate2::bufread::GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut stream) = self.0.take() {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.0 = Some(stream);
                return Ok(count);
            }
            let mut rest = stream.into_inner();
            if rest.fill_buf()?.first() == Some(&0x1f) {
                self.0 = Some(flate2::bufread::GzDecoder::new(rest));
            }
        }
        Ok(0)
    }
}

/// Any number of zstd frames, as parallel compressors write them.
struct Zstd<R>(R, FrameDecoder);

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use ruzstd::decoding::BlockDecodingStrategy::UptoBlocks;
        use ruzstd::decoding::errors::FrameDecoderError::ReadFrameHeaderError;
        use ruzstd::decoding::errors::ReadFrameHeaderError::SkipFrame;

        let Self(source, frame) = self;
        while frame.can_collect() == 0 {
            if !frame.is_finished() {
                frame
                    .decode_blocks(&mut *source, UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if source.fill_buf()?.is_empty() {
                return Ok(0);
            } else if let Err(error) = frame.reset(&mut *source) {
                let ReadFrameHeaderError(SkipFrame { length, .. }) = error else {
                    return Err(io::Error::other(error));
                };
                io::copy(&mut source.take(length.into()), &mut io::sink())?;
            }
        }
        frame.read(buffer)
    }
}

fn read_tar(mut stream: impl Read, visit: Visitor) -> Result<()> {
    // GNU's volume label is a first header of the type V, with no size, which the library refuses.
    let mut first = Vec::new();
    let read = (&mut stream).take(512).read_to_end(&mut first);
    if read.doing("read", ARCHIVE)? == 512 && first[156] == b'V' && first[124] == 0 {
        first.clear();
    }
    let mut archive = tar::Archive::new(io::Cursor::new(first).chain(stream));
    for entry in archive.entries().doing("read", ARCHIVE)? {
        let mut entry = entry.doing("read", ARCHIVE)?;
        let Some(mut header) = tar_header(&entry).doing("read", ARCHIVE)? else {
            continue;
        };
        let Some(mut layout) = Layout::of(&mut entry).doing("read", ARCHIVE)? else {
            visit(header, &mut entry)?;
            continue;
        };
        header.name = layout.name.take().unwrap_or(header.name);
        header.sparse_size = Some(entry.size());
        visit(header, &mut layout.expand(entry))?;
    }
    // The checksum of a compressed stream comes at its very end.
    let rest = io::copy(&mut archive.into_inner(), &mut io::sink());
    rest.map(drop).doing("read", ARCHIVE)
}

fn tar_header(entry: &tar::Entry<impl Read>) -> io::Result<Option<Header>> {
    use nix::sys::stat::SFlag;

    let header = entry.header();
    let target = || io::Result::Ok(entry.link_name()?.unwrap_or_default().into_owned());
    let device = |kind| {
        let [major, minor] = [header.device_major()?, header.device_minor()?];
        io::Result::Ok(Body::Device(kind, major.unwrap_or(0), minor.unwrap_or(0)))
    };
    let body = match header.entry_type() {
        EntryType::XGlobalHeader => return Ok(None),
        kind if kind.as_byte() == b'V' => return Ok(None),
        EntryType::Directory => Body::Folder,
        EntryType::Symlink => Body::Symlink(target()?),
        EntryType::Link => Body::Hardlink(target()?),
        EntryType::Fifo => Body::Pipe,
        EntryType::Char => device(SFlag::S_IFCHR)?,
        EntryType::Block => device(SFlag::S_IFBLK)?,
        _ if entry.path_bytes().ends_with(b"/") => Body::Folder,
        _ => Body::File,
    };
    let account = |name: Option<&[u8]>, id: io::Result<u64>| {
        let name = str::from_utf8(name.unwrap_or_default()).unwrap_or_default();
        Some((name.into(), id.ok()?.try_into().ok()?))
    };
    Ok(Some(Header {
        name: entry.path()?.into_owned(),
        body,
        mode: header.mode().ok(),
        mtime: header.mtime().ok().and_then(|time| time.try_into().ok()),
        user: account(header.username_bytes(), header.uid()),
        group: account(header.groupname_bytes(), header.gid()),
        sparse_size: header
            .entry_size()
            .ok()
            .filter(|_| header.entry_type().is_gnu_sparse()),
    }))
}

fn read_zip(file: BufReader<&File>, password: Option<&str>, visit: Visitor) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file).doing("read", ARCHIVE)?;
    for index in 0..archive.len() {
        let raw = archive.by_index_raw(index).map(|entry| entry.encrypted());
        let is_encrypted = raw.doing("read", ARCHIVE)?;
        let entry = match password.filter(|_| is_encrypted) {
            Some(password) => archive.by_index_decrypt(index, password.as_bytes()),
            None if is_encrypted => refuse!(
                "Archive is password-protected, but no password was specified. Please set the \
                 'password' argument."
            ),
            None => archive.by_index(index),
        };
        let mut entry = entry.doing("read", ARCHIVE)?;
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => entry.name().doing("read", ARCHIVE)?.into_owned(),
        };
        let body = if entry.is_symlink() {
            let mut target = Vec::new();
            let mut start = (&mut entry).take(libc::PATH_MAX as u64);
            start.read_to_end(&mut target).doing("read", ARCHIVE)?;
            Body::Symlink(OsString::from_vec(target).into())
        } else if name.ends_with('/') {
            Body::Folder
        } else {
            Body::File
        };
        let header = Header {
            name: name.into(),
            body,
            // An archive from Windows has none.
            mode: Some(entry.external_attributes() >> 16).filter(|mode| mode & 0o7777 != 0),
            mtime: zip_time(entry.extra_data_fields(), entry.last_modified()),
            user: None,
            group: None,
            sparse_size: None,
        };
        visit(header, &mut entry)?;
    }
    Ok(())
}

/// As `unzip` reads it: the time in UTC if the archive has that, or else one on this host's clock.
fn zip_time<'a>(
    mut fields: impl Iterator<Item = &'a ExtraField>,
    local: Option<zip::DateTime>,
) -> Option<i64> {
    let universal = fields.find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time(),
        _ => None,
    });
    universal.map(i64::from).or_else(|| {
        let local: jiff::civil::DateTime = local?.to_string().parse().ok()?;
        let time = clock::now().time_zone().to_timestamp(local).ok()?;
        Some(time.as_second())
    })
}
