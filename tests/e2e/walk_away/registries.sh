#!/bin/sh
# Makes the package `demo` for pip, npm, Cargo and Go in ../served, and projects in this folder that use it.
set -e
mkdir -p ~/.cache ~/.cargo ~/.npm crate/src module
echo '{}' >package.json
printf '[package]\nname = "app"\nedition = "2021"\n[dependencies]\ndemo = { version = "1", registry = "test" }\n' >crate/Cargo.toml
echo 'fn main() { demo::run() }' >crate/src/main.rs
printf '[registries.test]\nindex = "sparse+http://packages.test/cargo/"\n' >~/.cargo/config.toml
printf 'module app\ngo 1.20\nrequire packages.test/demo v1.0.0\n' >module/go.mod
echo 'package main; import "packages.test/demo"; func main() { demo.Run() }' >module/main.go

mkdir ../served ../sources
cd ../served
served=$PWD
mkdir -p simple/demo npm cargo/de/mo go/packages.test/demo/@v
cd ../sources

mkdir demo-1.0.dist-info
echo 'print("installed")' >demo.py
printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n' >demo-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >demo-1.0.dist-info/WHEEL
printf '%s,,\n' demo.py demo-1.0.dist-info/METADATA demo-1.0.dist-info/WHEEL demo-1.0.dist-info/RECORD >demo-1.0.dist-info/RECORD
python3 -m zipfile -c "$served/demo-1.0-py3-none-any.whl" demo.py demo-1.0.dist-info
echo '<a href="/demo-1.0-py3-none-any.whl">demo-1.0-py3-none-any.whl</a>' >"$served/simple/demo/index.html"

mkdir package
echo '{"name": "demo", "version": "1.0.0"}' >package/package.json
echo 'console.log("installed")' >package/index.js
tar -czf "$served/demo.tgz" package
echo '{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
  {"name": "demo", "version": "1.0.0", "dist": {"tarball": "http://packages.test/demo.tgz"}}}}' >"$served/npm/demo"

mkdir -p demo-1.0.0/src
printf '[package]\nname = "demo"\nversion = "1.0.0"\nedition = "2021"\n' >demo-1.0.0/Cargo.toml
echo 'pub fn run() { println!("installed") }' >demo-1.0.0/src/lib.rs
tar -czf "$served/demo.crate" demo-1.0.0
echo '{"dl": "http://packages.test/{crate}.crate"}' >"$served/cargo/config.json"
sum=$(sha256sum "$served/demo.crate" | cut -d' ' -f1)
printf '{"name": "demo", "vers": "1.0.0", "deps": [], "cksum": "%s", "features": {}}\n' "$sum" >"$served/cargo/de/mo/demo"

module=$served/go/packages.test/demo/@v/v1.0.0
mkdir -p packages.test/demo@v1.0.0
echo 'module packages.test/demo' | tee packages.test/demo@v1.0.0/go.mod >"$module.mod"
echo 'package demo; import "fmt"; func Run() { fmt.Println("installed") }' >packages.test/demo@v1.0.0/demo.go
echo '{"Version": "v1.0.0"}' >"$module.info"
git init -q .
git add packages.test
git archive --format=zip -o "$module.zip" --prefix=packages.test/demo@v1.0.0/ "$(git write-tree --prefix=packages.test/demo@v1.0.0/)"
