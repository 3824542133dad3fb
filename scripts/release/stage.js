'use strict'

// Packs the tarballs of a release into dist/:  node scripts/release/stage.js [--partial] [FOLDER]
//
// FOLDER holds the binaries, and is dist/ by default. With --partial, platforms without one are left out.
//
// The main package is packed from a copy, because the checkout's manifest can't be the published one:
// dependencies that aren't published yet break `npm ci`, and a packed binary would mask the platform's.

const fs = require('node:fs')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { main, readJson, root, run, scratch, writeJson } = require('../shell.js')
const { NOTICES, notices } = require('./notices.js')
const { dist, platforms, tarballOf } = require('./platforms.js')

/** The main package's manifest, as it is published. */
function publishedManifest() {
  const manifest = readJson('package.json')
  for (const key of ['private', 'scripts', 'devDependencies', 'napi']) delete manifest[key]
  manifest.files = manifest.files.filter((/** @type {string} */ entry) => entry !== '*.node')
  manifest.optionalDependencies = Object.fromEntries(
    platforms.map(({ manifest: { name } }) => [name, manifest.version]),
  )
  return manifest
}

/** npm takes provenance only from the repository that the manifest names. @param {NodeJS.ProcessEnv} env */
function links({ GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name }) {
  if (!server || !name) return {}
  const url = `${server}/${name}`
  return {
    repository: { type: 'git', url: `git+${url}.git` },
    homepage: `${url}#readme`,
    bugs: `${url}/issues`,
  }
}

/**
 * @param {any} manifest
 * @param {string} noticesText
 * @param {(folder: string) => void} fill adds the package's own files
 */
async function pack(manifest, noticesText, fill) {
  const folder = scratch()
  fill(folder)
  fs.copyFileSync(path.join(root, 'LICENSE'), path.join(folder, 'LICENSE'))
  fs.writeFileSync(path.join(folder, NOTICES), noticesText)
  writeJson(path.join(folder, 'package.json'), { ...manifest, ...links(process.env) })
  await run(['npm', 'pack', '--pack-destination', dist], { cwd: folder })
  console.log(path.relative(root, tarballOf(manifest)))
}

async function stage() {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { partial: { type: 'boolean' } },
  })
  const binaries = path.resolve(positionals[0] ?? dist)
  const published = publishedManifest()

  const stale = platforms.find(({ manifest }) => manifest.version !== published.version)
  if (stale) throw new Error(`npm/${stale.name} is not at ${published.version}. Run \`npm run version\`.`)
  const built = platforms.filter(({ manifest }) => fs.existsSync(path.join(binaries, manifest.main)))
  if (built.length < (values.partial ? 1 : platforms.length)) {
    const missing = platforms.filter((platform) => !built.includes(platform)).map(({ name }) => name)
    throw new Error(`${binaries} has no binary for ${missing.join(', ')}`)
  }

  fs.mkdirSync(dist, { recursive: true })
  for (const file of fs.readdirSync(dist)) if (file.endsWith('.tgz')) fs.rmSync(path.join(dist, file))
  const noticesText = await notices(platforms.map(({ target }) => target))

  for (const { manifest } of built) {
    await pack(manifest, noticesText, (folder) => {
      fs.copyFileSync(path.join(binaries, manifest.main), path.join(folder, manifest.main))
      const readme = `# ${manifest.name}\n\n${manifest.description}. Install \`squad-observe\`, which picks it.\n`
      fs.writeFileSync(path.join(folder, 'README.md'), readme)
    })
  }
  await pack(published, noticesText, (folder) => {
    for (const entry of ['README.md', ...published.files]) {
      const from = path.join(root, entry)
      if (fs.existsSync(from)) fs.cpSync(from, path.join(folder, entry), { recursive: true })
    }
  })
}

if (require.main === module) main(stage)

module.exports = { links, publishedManifest }
