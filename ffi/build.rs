//! Names the shared library, so that a program linked against it by path still finds it by name.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libopenadapt_flow.so"),
        Ok("macos") => {
            println!("cargo:rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libopenadapt_flow.dylib")
        }
        _ => {}
    }
    println!("cargo:rerun-if-changed=build.rs");
}
