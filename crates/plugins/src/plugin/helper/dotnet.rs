//! Managed plugins: the .NET runtime is started inside the helper, through its hosting library `hostfxr`.

#![expect(unsafe_code, reason = "calling the .NET hosting API is this module's job")]

use std::env::{self, consts};
use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use super::native::{self, Exports};
use crate::plugin::package::{files_in, name_of};

/// The class whose `[UnmanagedCallersOnly]` methods bear the names of the C interface.
const EXPORTS_CLASS: &str = "CxAgent.Sdk.Exports";
/// `hdt_load_assembly_and_get_function_pointer`.
const LOAD_ASSEMBLY: i32 = 5;
const LARGEST_ASSEMBLY: u64 = 512 << 20;
const USUAL_ROOTS: [&str; 5] =
    ["/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet", "/usr/local/share/dotnet", "/opt/dotnet"];

type Text = *const c_char;
type Initialize = unsafe extern "C" fn(config: Text, parameters: *const c_void, handle: *mut *mut c_void) -> i32;
type GetDelegate = unsafe extern "C" fn(handle: *mut c_void, kind: i32, delegate: *mut Option<GetFunction>) -> i32;
type GetFunction = unsafe extern "C" fn(Text, Text, Text, Text, *mut c_void, *mut *mut c_void) -> i32;

pub(super) fn open(assembly: &Path) -> Result<Exports, String> {
    recognise(assembly)?;
    let config = assembly.with_extension("runtimeconfig.json");
    if !config.is_file() {
        return Err(format!("{} is missing. Set EnableDynamicLoading in the project and rebuild", name_of(&config)));
    }
    let get_function = start_runtime(&config)?;
    let stem = assembly.file_stem().unwrap_or_default().to_string_lossy();
    let (path, class) = (c_string(assembly.to_string_lossy())?, c_string(format!("{EXPORTS_CLASS}, {stem}"))?);
    let find = |method: &str| {
        let (method, mut function) = (c_string(method)?, ptr::null_mut());
        let unmanaged_callers_only = ptr::without_provenance(usize::MAX);
        // SAFETY: these are the arguments that the hosting API documents, and the strings outlive the call.
        let status = unsafe {
            get_function(
                path.as_ptr(),
                class.as_ptr(),
                method.as_ptr(),
                unmanaged_callers_only,
                ptr::null_mut(),
                &raw mut function,
            )
        };
        NonNull::new(function).filter(|_| status >= 0).ok_or_else(|| {
            format!(".NET cannot load {EXPORTS_CLASS} from the assembly '{stem}' (error {status:#x}). Check its AssemblyName")
        })
    };
    find(&format!("{}abi_version", native::PREFIX))?;
    // SAFETY: the contract fixes the type of each of these names, and the runtime never unloads the assembly.
    unsafe { Exports::find(|method| find(method).ok()) }
}

/// An assembly keeps the names of its methods and of what it refers to as plain text, so no runtime is needed to tell.
fn recognise(assembly: &Path) -> Result<(), String> {
    let bytes = cxagent_os::read_capped(assembly, LARGEST_ASSEMBLY)
        .map_err(|error| format!("the assembly cannot be read: {error}"))?;
    let mentions = |name: &str| bytes.windows(name.len()).any(|window| window == name.as_bytes());
    let (file, rebuild) = (name_of(assembly), "`cxagent plugin new NAME --lang csharp` writes a project that has it");
    if !bytes.starts_with(b"MZ") || !mentions("BSJB") {
        Err(format!("{file} is not a .NET assembly. A native library's name ends in .{}", consts::DLL_EXTENSION))
    } else if mentions(&format!("{}abi_version", native::PREFIX)) {
        Ok(())
    } else if mentions("CxAgent.") {
        Err(format!(
            "{file} was built against the library of the .NET cxagent, and must be rebuilt on this cxagent's C# SDK. \
             {rebuild}"
        ))
    } else {
        Err(format!("{file} is not built on cxagent's C# SDK. {rebuild}"))
    }
}

fn start_runtime(config: &Path) -> Result<GetFunction, String> {
    let hostfxr = find_hostfxr().ok_or(
        "this plugin needs .NET, which was not found. Install the .NET runtime, and put `dotnet` on the PATH or set \
         DOTNET_ROOT",
    )?;
    let library = native::open_for_good(&hostfxr)?;
    let config = c_string(config.to_string_lossy())?;
    let (mut handle, mut get_function) = (ptr::null_mut(), None);
    let unusable = |error: libloading::Error| format!("{} is not usable: {error}", hostfxr.display());
    // SAFETY: the types and arguments are those that the hosting API documents, and the library is never closed.
    let status = unsafe {
        let initialize = library.get::<Initialize>(b"hostfxr_initialize_for_runtime_config").map_err(unusable)?;
        let get_delegate = library.get::<GetDelegate>(b"hostfxr_get_runtime_delegate").map_err(unusable)?;
        match initialize(config.as_ptr(), ptr::null(), &raw mut handle) {
            0.. => get_delegate(handle, LOAD_ASSEMBLY, &raw mut get_function),
            failure => failure,
        }
    };
    get_function.ok_or_else(|| format!(".NET did not start (error {status:#x}). Install the version that it needs"))
}

/// The newest hosting library of the first .NET that is found.
fn find_hostfxr() -> Option<PathBuf> {
    let beside_program = || Some(cxagent_os::find_program("dotnet")?.canonicalize().ok()?.parent()?.to_owned());
    let registered = std::fs::read_to_string("/etc/dotnet/install_location").ok();
    let mut roots = (env::var_os("DOTNET_ROOT").map(PathBuf::from).into_iter())
        .chain(beside_program())
        .chain(registered.map(|text| text.trim().into()))
        .chain(USUAL_ROOTS.map(PathBuf::from))
        .chain(env::home_dir().map(|home| home.join(".dotnet")))
        // A relative one would be looked for in the project, whose files the user did not approve.
        .filter(|root| root.is_absolute());
    let version = |folder: &PathBuf| -> Vec<u32> {
        name_of(folder).split(['.', '-']).map_while(|part| part.parse().ok()).collect()
    };
    roots.find_map(|root| {
        let newest = files_in(&root.join("host/fxr")).into_iter().max_by_key(version)?;
        Some(newest.join(format!("{}hostfxr{}", consts::DLL_PREFIX, consts::DLL_SUFFIX))).filter(|file| file.is_file())
    })
}

fn c_string(text: impl AsRef<str>) -> Result<CString, String> {
    CString::new(text.as_ref()).map_err(|error| error.to_string())
}
