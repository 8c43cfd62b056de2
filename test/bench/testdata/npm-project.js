// Usage: node npm-project.js PACKAGES URL PROGRAM
// Packs each package that is installed in the folder PROGRAM into the folder PACKAGES, which is served at URL,
// and writes a package.json that depends on all of them.
const fs = require("fs"), path = require("path"), { execFileSync } = require("child_process");
const [packages, url, program] = process.argv.slice(2);
const installed = path.join(program, "node_modules");
const dependencies = {};
for (const file of fs.globSync(["*/package.json", "@*/*/package.json"], { cwd: installed })) {
  const name = path.dirname(file), tarball = name.replace("/", "-") + ".tgz", copy = path.join(packages, "package");
  fs.cpSync(path.join(installed, name), copy, { recursive: true });
  const manifest = JSON.parse(fs.readFileSync(path.join(copy, "package.json")));
  for (const key of ["dependencies", "optionalDependencies", "peerDependencies", "scripts"]) delete manifest[key];
  fs.writeFileSync(path.join(copy, "package.json"), JSON.stringify(manifest));
  execFileSync("tar", ["czf", tarball, "package"], { cwd: packages });
  fs.rmSync(copy, { recursive: true });
  dependencies[name] = url + "/" + tarball;
}
fs.writeFileSync("package.json", JSON.stringify({ name: "app", dependencies }));
