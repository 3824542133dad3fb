'use strict'

// Copies the version in package.json to the crate and the platform packages. `npm version` runs it.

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
  const own = /(?<=^name = "squad-observe"\r?\nversion = ")[^"]+/m
  if (!own.test(text)) throw new Error(`${name} has no version on the line after the crate's name`)
  fs.writeFileSync(file, text.replace(own, version))
}
