'use strict'

// Publishes the staged tarballs:  node scripts/release/publish.js [--wait SECONDS] [FOLDER]
//
// FOLDER is dist/ by default. It is safe to run again, since what the registry has already is skipped. The main package
// goes last, and only once all its binaries can be installed, which it waits for up to SECONDS (default 600).

const fs = require('node:fs')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { parseArgs } = require('node:util')
const { main, readJson, run, scratch } = require('../shell.js')
const { dist, platforms, tarballOf } = require('./platforms.js')

const POLL_MS = 10_000

/** @typedef {{ name: string, version: string }} Manifest */

/** Only "not found" means no. Any other failure must not lead to a second try at publishing. @param {Manifest} manifest */
async function isPublished({ name, version }) {
  try {
    return (
      (
        await run(['npm', 'view', `${name}@${version}`, 'version', '--prefer-online'], { cwd: scratch() })
      ).trim() !== ''
    )
  } catch (error) {
    if (/\bE404\b/.test(String(error))) return false
    throw error
  }
}

/** @param {Manifest} manifest @param {string} tarball */
async function publish(manifest, tarball) {
  if (await isPublished(manifest))
    return console.log(`${manifest.name}@${manifest.version} is published already`)
  const tag = manifest.version.includes('-') ? 'next' : 'latest'
  // With trusted publishing npm adds provenance by itself. By hand it asks for the second factor.
  await run(['npm', 'publish', tarball, '--access', 'public', '--tag', tag], {
    cwd: scratch(),
    interactive: true,
  })
}

/* oxlint-disable no-await-in-loop -- npm limits the rate of requests, and may ask the user at each */
main(async () => {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { wait: { type: 'string', default: '600' } },
  })
  /** @param {Manifest} manifest */
  const tarball = (manifest) => path.resolve(positionals[0] ?? dist, path.basename(tarballOf(manifest)))
  const [own, binaries] = [readJson('package.json'), platforms.map(({ manifest }) => manifest)]
  const missing = [...binaries, own].map(tarball).filter((file) => !fs.existsSync(file))
  if (missing.length > 0)
    throw new Error(`Nothing was published, since these are missing:\n${missing.join('\n')}`)

  // One refusal doesn't stop the rest, so that a single run shows every problem.
  /** @type {string[]} */
  const failures = []
  for (const manifest of binaries)
    await publish(manifest, tarball(manifest)).catch((error) => failures.push(error.message))
  if (failures.length > 0)
    throw new Error(`${failures.join('')}${own.name} was not published. Mend that, and run this again.`)

  const deadline = Date.now() + Number(values.wait) * 1000
  for (const manifest of binaries) {
    while (!(await isPublished(manifest))) {
      if (!(Date.now() < deadline))
        throw new Error(
          `${manifest.name} can't be installed yet, so ${own.name} was not published. Run this again later.`,
        )
      await sleep(POLL_MS)
    }
  }
  await publish(own, tarball(own))
})
