'use strict'

// Serves the staged tarballs as an npm registry on a loopback port, so that the package manager itself
// has to choose among the platform packages.

const { createHash } = require('node:crypto')
const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
const { platforms } = require('../release/platforms.js')
const { scratch } = require('../shell.js')
const { staged } = require('./tarballs.js')

async function startRegistry() {
  /** A platform that wasn't staged is listed all the same. @type {Map<string, { manifest: any, bytes?: Buffer }>} */
  const packages = new Map(platforms.map(({ manifest }) => [manifest.name, { manifest }]))
  for (const { manifest, tarball } of await staged()) {
    packages.set(manifest.name, { manifest, bytes: fs.readFileSync(tarball) })
  }

  /** The packages whose tarball was asked for. @type {Set<string>} */
  const fetched = new Set()
  const server = http.createServer((request, response) => {
    const [, name, ...rest] = String(request.url).split('/')
    const { manifest, bytes } = packages.get(name) ?? {}
    if (manifest && rest.length === 0) {
      response.writeHead(200, { 'content-type': 'application/json' })
      response.end(JSON.stringify(listing(url, manifest, bytes)))
    } else {
      if (manifest) fetched.add(name)
      response.writeHead(bytes ? 200 : 404).end(bytes)
    }
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  const url = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`

  /** Flags that send a package manager here, with a cache of its own. @param {'npm' | 'pnpm' | 'bun'} manager */
  const flags = (manager) => {
    const caches = {
      npm: [`--cache=${scratch()}`, '--no-audit', '--no-update-notifier'],
      pnpm: [`--store-dir=${scratch()}`, `--config.cache-dir=${scratch()}`],
      bun: [`--cache-dir=${scratch()}`],
    }
    return [`--registry=${url}`, ...caches[manager]]
  }
  return { fetched, flags }
}

/** @param {string} url @param {any} manifest @param {Buffer} [bytes] */
function listing(url, manifest, bytes = Buffer.alloc(0)) {
  const { name, version } = manifest
  const dist = {
    tarball: `${url}/${name}/-/${name}-${version}.tgz`,
    integrity: `sha512-${createHash('sha512').update(bytes).digest('base64')}`,
  }
  // Dated long ago, since a package manager may hold back a fresh release.
  const time = { [version]: new Date(0).toISOString() }
  return { name, 'dist-tags': { latest: version }, versions: { [version]: { ...manifest, dist } }, time }
}

module.exports = { startRegistry }
