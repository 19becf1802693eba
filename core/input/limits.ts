/** How large a document may become while it is read and evaluated. */
export interface DocumentLimits {
  nesting: number
  /** Values and characters that YAML aliases may add. */
  aliasExpansion: number
  /** Characters that references and functions may copy, since variables can double one another. */
  interpolation: number
  /** Resources once loops are expanded. Only the server knows it. */
  resources?: number
}

export const USUAL_DOCUMENT: DocumentLimits = { nesting: 64, aliasExpansion: 4_000_000, interpolation: 32_000_000 }

/** The most that a config can allow. A client, which cannot know the server's config, checks against these. */
export const LARGEST_DOCUMENT: DocumentLimits = { nesting: 256, aliasExpansion: 32_000_000, interpolation: 256_000_000 }
