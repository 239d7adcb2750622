//! Links the binary at a fixed address on Linux. Otherwise each hook first patches some 60,000 pointers, which takes longer
//! than its work. The libraries, the heap and the stacks are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
