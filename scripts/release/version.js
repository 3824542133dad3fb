'use strict'

// Copies the version in package.json to the crates and the platform packages. `npm version` runs it.

const fs = require('node:fs')
const path = require('node:path')
const { readJson, root, writeJson } = require('../shell.js')
const { platforms } = require('./platforms.js')

const { version } = readJson('package.json')

for (const { name, manifest } of platforms) {
  writeJson(path.join(root, 'npm', name, 'package.json'), { ...manifest, version })
}

for (const name of ['Cargo.toml', 'Cargo.lock']) {
  const file = path.join(root, name)
  const text = fs.readFileSync(file, 'utf8')
  const own = /(?<=^(?:\[workspace\.package\]|name = "(?:squad-observe|observe-\w+)")\r?\nversion = ")[^"]+/gm
  if (text.search(own) < 0) throw new Error(`${name} has no version where this script looks for it`)
  fs.writeFileSync(file, text.replace(own, version))
}
