'use strict'

// Finds and loads the binary, on first use: a local build if there is one, or else this platform's package.
// Every error ends with how to mend it.

/** @typedef {typeof import('./binding.js')} Binding */

/** Only the published manifest has `optionalDependencies`. @type {{ version: string, optionalDependencies?: object }} */
const { version, optionalDependencies: prebuilt } = require('../package.json')

const REINSTALL = 'Delete node_modules and the lockfile, then run `npm install --include=optional`.'

/** @type {Binding | undefined} */
let binding
/** @type {string | undefined} */
let binaryFile

function loadBinding() {
  try {
    return (binding ??= findAndLoad())
  } catch (cause) {
    // Node sets `module.filename` and bundlers don't, so its absence means that this code was bundled.
    if ('filename' in module) throw cause
    throw unavailable(
      'it was bundled into another file, where its binary is out of reach.',
      'Leave it out of the bundle, as esbuild does with --external:squad-observe, and install it beside that.',
      cause,
    )
  }
}

function findAndLoad() {
  const platform = platformName()
  const local = inPackage(localName(platform))
  if (exists(local)) return load(local, howToBuild)
  if (!prebuilt) throw unavailable(`no binary was built for ${platform}.`, howToBuild())

  const name = packageName(platform)
  if (!(name in prebuilt)) {
    throw unavailable(
      `there is no prebuilt binary for ${platform}.`,
      'Install squad-observe from its git repository, which builds one with Rust.',
    )
  }
  return load(resolve(name), () => REINSTALL)
}

/** @param {string} name */
function inPackage(name) {
  return require('node:path').join(__dirname, '..', name)
}

/** @param {string} file */
function exists(file) {
  return require('node:fs').existsSync(file)
}

/** As napi-rs names it: linux-x64-gnu, darwin-arm64, win32-x64-msvc. */
function platformName() {
  const { platform, arch } = process
  if (platform === 'win32') return `win32-${arch}-msvc`
  if (platform !== 'linux') return `${platform}-${arch}`
  return `linux-${arch}-${usesGlibc() ? 'gnu' : 'musl'}${arch === 'arm' ? 'eabihf' : ''}`
}

/** npm's spam filter refuses new names with `win32` in them. @param {string} platform */
function packageName(platform) {
  return `squad-observe-${platform.replace('win32', 'windows')}`
}

/** Asks what this process has loaded, since a machine can have both C libraries. */
function usesGlibc() {
  try {
    return /\/libc(\.so\.6|-2\.\d+\.so)/.test(require('node:fs').readFileSync('/proc/self/maps', 'latin1'))
  } catch {
    // Only where /proc is missing or forbidden: a report is slow, and looks up the name of every open socket.
    return 'glibcVersionRuntime' in /** @type {any} */ (process.report.getReport()).header
  }
}

/** @param {string} name */
function resolve(name) {
  try {
    return require.resolve(name)
  } catch (cause) {
    throw unavailable(
      `its binary is in the package ${name}@${version}, which is not installed. That happens with ` +
        '--omit=optional, or with a lockfile or node_modules made on another platform.',
      'Run `npm install --include=optional`; if that is not enough, first delete node_modules and the lockfile.',
      cause,
    )
  }
}

/** @param {string} file @param {() => string} remedy @returns {Binding} */
function load(file, remedy) {
  let loaded
  try {
    loaded = require(file)
  } catch (cause) {
    const reason = /** @type {Error} */ (cause).message.replace(`${file}: `, '').trim()
    throw unavailable(`can't load ${file} (${reason}).`, howToAllow(cause) ?? remedy(), cause)
  }
  const built = loaded.version?.()
  if (built !== version) throw unavailable(`${file} is version ${built}, but ${version} is needed.`, remedy())
  binaryFile = file
  return loaded
}

/** @param {string} platform */
function localName(platform) {
  return `squad-observe.${platform}.node`
}

/** What `install` copies, as JSON. The binary must have been loaded. */
function programJson() {
  const binaryName = localName(platformName())
  return JSON.stringify({ node: process.execPath, package: inPackage('.'), binary: binaryFile, binaryName })
}

/** The remedy for the failures that reinstalling would not fix. @param {any} error */
function howToAllow({ code, message }) {
  if (code === 'ERR_DLOPEN_DISABLED')
    return 'Run Node without --no-addons, or give --permission --allow-addons.'
  if (/GLIBC_[\d.]+' not found/.test(message)) return 'Build it on this machine, or use a newer glibc.'
  return undefined
}

function howToBuild() {
  return exists(inPackage('Cargo.toml'))
    ? `Run \`npm run build\` in ${inPackage('.')}.`
    : 'This copy comes from git, and is built as it is installed: install it again on this machine, with ' +
        'Rust and without --ignore-scripts, or install the published package.'
}

/** @param {string} problem @param {string} remedy @param {unknown} [cause] */
function unavailable(problem, remedy, cause) {
  const error = new Error(`squad-observe: ${problem} ${remedy}`, cause === undefined ? {} : { cause })
  return Object.assign(error, { code: 'SQUAD_OBSERVE_UNAVAILABLE' })
}

module.exports = { loadBinding, packageName, platformName, programJson }
