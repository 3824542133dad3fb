'use strict'

// Builds one platform's binary into dist/:  node scripts/release/build.js PLATFORM [--debug]
// Linux binaries are linked by zig, which can aim at an older glibc than the machine's own.

const path = require('node:path')
const { parseArgs } = require('node:util')
const { main, run, tool } = require('../shell.js')
const { dist, platformNamed } = require('./platforms.js')

/** Node's own floor. */
const GLIBC = '2.28'

/** @param {string} file */
async function checkGlibc(file) {
  const headers = await run(['objdump', '--private-headers', file])
  const needed = headers.match(/(?<=GLIBC_)\S+/g) ?? []
  // A name such as ABI_DT_RELR, which only a recent glibc has, sorts after every number.
  const { compare } = new Intl.Collator('en', { numeric: true })
  const newest = needed.toSorted(compare).at(-1)
  if (!newest) throw new Error(`objdump finds no glibc version in ${file}`)
  if (compare(newest, GLIBC) > 0)
    throw new Error(`${file} needs glibc ${newest}, which is newer than ${GLIBC}`)
  console.log(`${path.basename(file)} needs glibc ${newest}`)
}

main(async () => {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { debug: { type: 'boolean' } },
  })
  const { target, manifest } = platformNamed(positionals[0])
  const usesGlibc = target.endsWith('-gnu')

  const command = [tool('napi'), 'build', '--platform', '--binary-only', '--output-dir', dist]
  command.push('--target', usesGlibc ? `${target}.${GLIBC}` : target)
  if (target.includes('-linux-')) command.push('--cross-compile')
  if (!values.debug) command.push('--release')
  await run([...command, '--', '--locked'], { show: true })

  if (usesGlibc) await checkGlibc(path.join(dist, manifest.main))
})
