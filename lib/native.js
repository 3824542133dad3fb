'use strict'

// Finds and loads the binary, on first use.

const path = require('node:path')

/** @type {typeof import('./binding.js') | undefined} */
let binding

function loadBinding() {
  const suffix = { linux: '-gnu', win32: '-msvc' }[/** @type {string} */ (process.platform)] ?? ''
  const file = path.join(__dirname, '..', `squad-observe.${process.platform}-${process.arch}${suffix}.node`)
  try {
    binding ??= require(file)
  } catch (cause) {
    throw new Error(`squad-observe can't load ${file}. Run \`npm run build\`.`, { cause })
  }
  return /** @type {typeof import('./binding.js')} */ (binding)
}

module.exports = { loadBinding }
