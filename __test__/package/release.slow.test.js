'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { isAccepted, notices } = require('../../scripts/release/notices.js')
const { platforms } = require('../../scripts/release/platforms.js')
const { links, publishedManifest } = require('../../scripts/release/stage.js')
const { readJson, root, run, scratch } = require('../../scripts/shell.js')

/** Every place that states the version. */
function versions(folder) {
  const lock = readJson(folder, 'package-lock.json')
  const crates = (file, pattern) => {
    const found = fs.readFileSync(path.join(folder, file), 'utf8').match(pattern)
    assert.ok(found, file)
    return found
  }
  return new Set([
    readJson(folder, 'package.json').version,
    lock.version,
    lock.packages[''].version,
    ...crates('Cargo.toml', /(?<=\[workspace.package\]\nversion = ")[^"]+/g),
    ...crates('Cargo.lock', /(?<=name = "(?:squad-observe|observe-\w+)"\nversion = ")[^"]+/g),
    ...platforms.map(({ name }) => readJson(folder, 'npm', name, 'package.json').version),
  ])
}

test('the package, the crate and the platform packages have one version', () => {
  assert.equal(versions(root).size, 1)
})

test('`npm version` sets it everywhere, in one tagged commit', async () => {
  const cwd = scratch()
  for (const entry of ['package.json', 'package-lock.json', 'Cargo.toml', 'Cargo.lock', 'npm', 'scripts']) {
    fs.cpSync(path.join(root, entry), path.join(cwd, entry), { recursive: true })
  }
  const config = path.join(scratch(), 'gitconfig')
  fs.writeFileSync(config, '[user]\nname = test\nemail = test@example.com\n')
  const inCopy = (...command) => run(command, { cwd, env: { GIT_CONFIG_GLOBAL: config } })
  await inCopy('git', 'init')
  await inCopy('git', 'add', '.')
  await inCopy('git', 'commit', '--message=Start')

  await inCopy('npm', 'version', '9.8.7-rc.1', '--ignore-scripts=false')

  assert.deepEqual([...versions(cwd)], ['9.8.7-rc.1'])
  assert.equal(await inCopy('git', 'status', '--porcelain'), '')
  assert.equal(await inCopy('git', 'tag', '--points-at=HEAD'), 'v9.8.7-rc.1\n')
})

test('each platform package installs on the platform that its name says', () => {
  assert.equal(platforms.length, 8)
  for (const { name, manifest } of platforms) {
    const [os, cpu, abi] = name.split('-')
    const libc = { gnu: ['glibc'], musl: ['musl'] }[abi]
    assert.deepEqual(
      [manifest.name, manifest.main, manifest.os, manifest.cpu, manifest.libc],
      [`squad-observe-${name.replace('win32', 'windows')}`, `squad-observe.${name}.node`, [os], [cpu], libc],
    )
  }
})

test('the release workflow builds and tests every platform', () => {
  const workflow = fs.readFileSync(path.join(root, '.github', 'workflows', 'release.yml'), 'utf8')
  const named = workflow.match(/(?<=\{ platform: )[\w-]+/g)
  assert.deepEqual(named.toSorted(), platforms.flatMap(({ name }) => [name, name]).toSorted())
})

test('only the published manifest depends on the platform packages, each at its exact version', () => {
  const { optionalDependencies, version } = readJson('package.json')
  assert.equal(optionalDependencies, undefined)
  const published = publishedManifest()
  assert.deepEqual(Object.values(published.optionalDependencies), Array(8).fill(version))
  assert.deepEqual([published.private, published.scripts], [undefined, undefined])
  assert.ok(!published.files.includes('*.node'))
})

test("the repository's address comes from the workflow, or is left out", () => {
  const { repository } = links({ GITHUB_SERVER_URL: 'https://git.example', GITHUB_REPOSITORY: 'owner/name' })
  assert.equal(repository.url, 'git+https://git.example/owner/name.git')
  assert.deepEqual(links({}), {})
})

test('staging refuses a release that lacks a binary', async () => {
  const folder = scratch()
  for (const { manifest } of platforms.slice(1)) fs.writeFileSync(path.join(folder, manifest.main), '')
  const staging = run([process.execPath, path.join('scripts', 'release', 'stage.js'), folder])
  await assert.rejects(staging, new RegExp(`has no binary for ${platforms[0].name}\\n`))
})

test('a licence is accepted only if every part of it asks no more than a notice', () => {
  const accepted = [
    'MIT',
    'Unlicense/MIT',
    'MIT OR LGPL-2.1-or-later',
    '(Apache-2.0 OR MIT) AND BSD-3-Clause',
  ]
  const refused = ['', 'GPL-3.0-only', 'MPL-2.0', '(MIT OR Apache-2.0) AND GPL-2.0-only']
  assert.deepEqual([...accepted, ...refused].filter(isAccepted), accepted)
})

test('the notices cover what is linked in, bundled C code too, and not what only builds or tests it', async () => {
  const text = await notices(['host-tuple'])
  for (const crate of ['napi', 'serde_json', 'zstd-sys', 'genai-prices']) {
    assert.match(text, new RegExp(`^${crate} \\d`, 'm'))
  }
  assert.match(text, /Copyright \(c\) Meta Platforms/)
  assert.doesNotMatch(text, /^(proptest|napi-build|serde_derive) \d|GNU GENERAL PUBLIC/m)
})
