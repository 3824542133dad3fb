'use strict'

// Makes a clone ready to run: installs the dev dependencies if they are missing or stale, and builds.
// It is also what builds a git install. Run again, it compiles nothing that hasn't changed.

const { main, readJson, run } = require('./shell.js')

function hasDependencies() {
  const { packages } = readJson('package-lock.json')
  return Object.keys(packages[''].devDependencies).every((name) => {
    const folder = `node_modules/${name}`
    try {
      return readJson(folder, 'package.json').version === packages[folder].version
    } catch {
      return false
    }
  })
}

main(async () => {
  await run(['cargo', '--version']).catch(() => {
    throw new Error(
      'Building squad-observe needs Rust 1.94 or later, and `cargo` did not run. See https://rustup.rs',
    )
  })
  // Without scripts, or `prepare` would start this one again.
  if (!hasDependencies()) await run(['npm', 'ci', '--ignore-scripts', '--include=dev'], { show: true })
  await run(['npm', 'run', '--silent', 'build'], { show: true })
})
