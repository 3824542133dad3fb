'use strict'

// Reads the tarballs that staging left in dist/.

const fs = require('node:fs')
const path = require('node:path')
const { platforms, tarballOf } = require('../release/platforms.js')
const { readJson, run, scratch } = require('../shell.js')

/** @typedef {{ tarball: string, folder: string, manifest: any }} Packed `folder` holds it unpacked */

/** The main package first, then each platform package that was staged. @returns {Promise<Packed[]>} */
async function staged() {
  const own = tarballOf(readJson('package.json'))
  if (!fs.existsSync(own)) throw new Error(`There is no ${own}. Run scripts/release/stage.js first.`)
  const others = platforms.map(({ manifest }) => tarballOf(manifest)).filter((file) => fs.existsSync(file))
  return Promise.all([own, ...others].map(unpack))
}

/** @param {string} tarball */
async function unpack(tarball) {
  const cwd = scratch()
  // Copied, because GNU tar takes the drive of a Windows path for a host.
  fs.copyFileSync(tarball, path.join(cwd, 'package.tgz'))
  await run(['tar', '-xzf', 'package.tgz'], { cwd })
  const folder = path.join(cwd, 'package')
  return { tarball, folder, manifest: readJson(folder, 'package.json') }
}

module.exports = { staged }
