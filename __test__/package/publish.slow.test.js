'use strict'

// The publishing script with the real npm, against a registry on a loopback port.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { platforms } = require('../../scripts/release/platforms.js')
const { readJson, run, scratch, writeJson } = require('../../scripts/shell.js')
const { receiver } = require('../support/receivers.js')

const { name: own, version } = readJson('package.json')
const binaries = platforms.map(({ manifest }) => manifest.name)

/** A folder with an empty package of each name. */
async function tarballs() {
  const folder = scratch()
  const sources = [...binaries, own].map((name) => {
    const source = scratch()
    writeJson(path.join(source, 'package.json'), { name, version })
    return source
  })
  await run(['npm', 'pack', ...sources], { cwd: folder })
  return folder
}

test('the main package goes last and only after every binary, and a second run finishes the job', async (t) => {
  const [stored, refused] = [new Map(), new Set([binaries[1]])]
  const registry = await receiver(t, ({ path: url, body }, response) => {
    const name = url.slice(1)
    const isUpload = body.length > 0
    if (isUpload && (refused.has(name) || stored.has(name))) return response.writeHead(403).end('{}')
    if (isUpload) stored.set(name, body)
    return response.writeHead(stored.has(name) ? 200 : 404).end(stored.get(name) ?? '{}')
  })
  const [folder, config] = [await tarballs(), path.join(scratch(), 'npmrc')]
  fs.writeFileSync(config, `${registry.url.replace('http:', '')}/:_authToken=unused\n`)
  const settings = {
    registry: registry.url,
    userconfig: config,
    cache: scratch(),
    noproxy: '127.0.0.1',
    update_notifier: 'false',
  }
  const env = Object.fromEntries(
    Object.entries(settings).flatMap(([key, value]) =>
      [`npm_config_${key}`, `NPM_CONFIG_${key.toUpperCase()}`].map((name) => [name, value]),
    ),
  )
  const publish = (from) =>
    run([process.execPath, 'scripts/release/publish.js', '--wait', '0', from], { env })

  await assert.rejects(publish(scratch()), /Nothing was published/)
  await assert.rejects(publish(folder), /squad-observe was not published/)
  assert.deepEqual([...stored.keys()], binaries.toSpliced(1, 1))
  refused.clear()
  await publish(folder)
  assert.deepEqual([...stored.keys()].slice(-2), [binaries[1], own])
})
