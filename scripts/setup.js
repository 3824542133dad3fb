'use strict'

// Makes a fresh clone ready to run: installs the dev dependencies if they are missing or stale, and builds.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')

const root = path.join(__dirname, '..')

/** @param {string} command */
function run(command) {
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}

/** @param {string} file */
function modified(file) {
  return fs.statSync(path.join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0
}

if (spawnSync('cargo', ['--version']).error) {
  console.error(
    'Building squad-observe needs Rust 1.94 or later, and `cargo` was not found. See https://rustup.rs',
  )
  process.exit(1)
}
if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  run('npm ci --ignore-scripts --include=dev')
}
run('npm run --silent build')
