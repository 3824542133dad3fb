'use strict'

// Makes a clone ready to run: installs the dev dependencies if they are missing or stale, and builds the addon.
// Run again, it compiles nothing that hasn't changed.
//
//   --tests     also builds the Rust tests, so that they and the addon share one build of each crate
//   --release   the optimised build, as a git install and the benchmark need it

const fs = require('node:fs')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { platformName } = require('../lib/native.js')
const { main, readJson, root, run } = require('./shell.js')

/** @type {Partial<Record<NodeJS.Platform, string>>} */
const LIBRARIES = { darwin: 'libsquad_observe.dylib', win32: 'squad_observe.dll' }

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

/**
 * `napi build` compiles into a folder of its own, which `cargo test` would not reuse. So this calls Cargo itself.
 * @param {string[]} targets
 */
async function buildQuickly(targets) {
  await run(['cargo', 'build', ...targets], { show: true })
  const { target_directory: folder } = JSON.parse(
    await run(['cargo', 'metadata', '--no-deps', '--format-version=1']),
  )
  const addon = path.join(root, `squad-observe.${platformName()}.node`)
  // A process that has the old file loaded would crash if it were written over.
  fs.rmSync(addon, { force: true })
  fs.copyFileSync(path.join(folder, 'debug', LIBRARIES[process.platform] ?? 'libsquad_observe.so'), addon)
}

main(async () => {
  const { values } = parseArgs({ options: { tests: { type: 'boolean' }, release: { type: 'boolean' } } })
  await run(['cargo', '--version']).catch(() => {
    throw new Error(
      'Building squad-observe needs Rust 1.94 or later, and `cargo` did not run. See https://rustup.rs',
    )
  })
  // Without scripts, or `prepare` would start this one again.
  if (!hasDependencies()) await run(['npm', 'ci', '--ignore-scripts', '--include=dev'], { show: true })
  if (values.release) await run(['npm', 'run', '--silent', 'build'], { show: true })
  else await buildQuickly(values.tests ? ['--lib', '--tests'] : [])
})
