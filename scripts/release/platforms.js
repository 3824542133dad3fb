'use strict'

// The platforms that get a prebuilt binary: one for each folder of npm/.

const fs = require('node:fs')
const path = require('node:path')
const { readJson, root } = require('../shell.js')

/** @type {Record<string, string>} */
const RUST_NAMES = {
  x64: 'x86_64',
  arm64: 'aarch64',
  linux: 'unknown-linux',
  darwin: 'apple-darwin',
  win32: 'pc-windows',
}

/** Binaries and tarballs for a release gather here. */
const dist = path.join(root, 'dist')

const platforms = fs
  .readdirSync(path.join(root, 'npm'))
  .filter((name) => !name.startsWith('.'))
  .map((name) => {
    const [os, cpu, ...abi] = name.split('-')
    return {
      name,
      target: [RUST_NAMES[cpu], RUST_NAMES[os], ...abi].join('-'),
      manifest: readJson('npm', name, 'package.json'),
    }
  })

/** @param {string | undefined} name */
function platformNamed(name) {
  const found = platforms.find((platform) => platform.name === name)
  if (found) return found
  throw new Error(`Name a platform: ${platforms.map((platform) => platform.name).join(', ')}`)
}

/** Where staging puts a package. @param {{ name: string, version: string }} manifest */
function tarballOf({ name, version }) {
  return path.join(dist, `${name}-${version}.tgz`)
}

module.exports = { dist, platformNamed, platforms, tarballOf }
