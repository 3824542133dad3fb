'use strict'

// The licence notices of the crates that are linked into the binary, taken from their sources.
// Run as a script, it writes those of this machine's build into the checkout.

const fs = require('node:fs')
const path = require('node:path')
const { main, root, run } = require('../shell.js')

const NOTICES = 'THIRD-PARTY-NOTICES.txt'

/** Licences that ask no more of a binary than a notice. */
const ACCEPTED = new Set([
  '0BSD',
  'Apache-2.0',
  'BSD-2-Clause',
  'BSD-3-Clause',
  'BSL-1.0',
  'CDLA-Permissive-2.0',
  'ISC',
  'MIT',
  'Unicode-3.0',
  'Zlib',
])

/** @typedef {{ name: string, version: string, source: string | null, license: string | null, authors: string[], manifest_path: string }} Crate */

/** @param {string[]} targets Rust's names for the platforms */
async function notices(targets) {
  /** Who uses each text. @type {Map<string, string[]>} */
  const users = new Map([[mitText('The Rust Project Contributors'), ['The Rust standard library (MIT)']]])
  for (const crate of await linkedCrates(targets)) {
    const label = `${crate.name} ${crate.version} (${crate.license})`
    if (!isAccepted(crate.license ?? '')) throw new Error(`The licence of ${label} is not one that we ship`)
    for (const text of new Set(licenceTexts(crate))) users.set(text, [...(users.get(text) ?? []), label])
  }
  const sections = [...users].map(([text, labels]) => `${'='.repeat(80)}\n${labels.join('\n')}\n\n${text}\n`)
  const opening =
    'The squad-observe binary contains the software below. Where MIT is on offer, it is used under MIT.\n'
  return [opening, ...sections].join('\n')
}

/** @param {string[]} targets @returns {Promise<Crate[]>} */
async function linkedCrates(targets) {
  /** @param {string} flag */
  const each = (flag) => targets.map((target) => `${flag}=${target}`)
  const tree = await run([
    'cargo',
    'tree',
    '--locked',
    '--package=squad-observe',
    '--edges=normal,no-proc-macro',
    '--prefix=none',
    ...each('--target'),
  ])
  const linked = new Set(tree.match(/^\S+ v\S+/gm))
  const { packages } = JSON.parse(
    await run(['cargo', 'metadata', '--locked', '--format-version=1', ...each('--filter-platform')]),
  )
  return packages.filter(
    (/** @type {Crate} */ { name, version, source }) => source !== null && linked.has(`${name} v${version}`),
  )
}

/** Whether each part of an SPDX expression offers an accepted licence. @param {string} expression */
function isAccepted(expression) {
  return expression
    .replace(/[()]/g, '')
    .split(' AND ')
    .every((part) => part.split(/ OR |\//).some((licence) => ACCEPTED.has(licence.trim())))
}

/** Includes the notices of code that a crate carries in its subfolders, as ring and zstd-sys do. @param {Crate} crate */
function licenceTexts({ name, license, authors, manifest_path: manifest }) {
  const folder = path.dirname(manifest)
  const offersMit = /\bMIT\b/.test(license ?? '')
  let files = fs
    .readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => /^(licen[cs]e|copyright|notice)(?!.*\.rs$)/i.test(path.basename(file)))
    .filter((file) => fs.statSync(path.join(folder, file)).isFile())
    .toSorted()
  if (offersMit && files.some((file) => /^licen[cs]e.mit/i.test(file))) {
    files = files.filter((file) => !/^licen[cs]e.apache/i.test(file))
  }
  if (files.length > 0) return files.map((file) => tidy(fs.readFileSync(path.join(folder, file), 'utf8')))

  if (!offersMit) throw new Error(`${name} comes without the text of its licence, ${license}`)
  return [mitText(authors.map((author) => author.replace(/ <.*>/, '')).join(', ') || `The ${name} authors`)]
}

/** Ours is the standard text. @param {string} holder */
function mitText(holder) {
  const ours = tidy(fs.readFileSync(path.join(root, 'LICENSE'), 'utf8'))
  return ours.replace(/^Copyright .*/m, () => `Copyright (c) ${holder}`)
}

/** @param {string} text */
function tidy(text) {
  return text.replaceAll('\r\n', '\n').replace(/^\n+/, '').trimEnd()
}

if (require.main === module) {
  main(async () => fs.writeFileSync(path.join(root, NOTICES), await notices(['host-tuple'])))
}

module.exports = { NOTICES, isAccepted, notices }
