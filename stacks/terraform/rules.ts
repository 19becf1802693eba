import { own, type Properties } from '../../core/util/json.ts'

interface Common {
  /** The provider's delete may leave it readable, as with a setting that always has some value. */
  mayOutlast?: boolean
  /** Deleting the object that this attribute names, which is of one of these types, deletes this one too. */
  parent?: { attribute: string; types: string[] }
  /** What the server deletes along with it. That may be other people's, so it is protected by default. */
  takesAlong?: string
  /** What goes before the ID in a claim. Types that can reach the same object have the same. By default, the type. */
  claimPrefix?: string
  /** The same for the objects inside it, whose claims go on with its ID and a slash. */
  holdsPrefix?: string
  /** Where the provider gives several objects one ID, the attribute that tells them apart. */
  idSuffix?: string
  /** Whether it only adds items to an object's list, as others may do too. */
  isShared?(inputs: Properties): boolean
  /** Why no object can have these properties, where the provider lets them pass. */
  contradiction?(inputs: Properties): string | undefined
}

/** The properties say which object it is. */
export interface Named extends Common {
  kind: 'named'
  /** Its import ID. `{a}` is a property, `{a|b}` the first of two that is given, and `{a=text}` has a default. */
  id: string
  /** Where the provider reads a missing object as if it were there, whether these are the attributes of one. */
  isGone?(attributes: Properties): boolean
  /** Where it fails to read a missing object, the error. */
  missing?: RegExp
  /** An attribute that the provider does not read back, but that its data source of the same name gives. */
  readByDataSource?: string
  /** Attributes of which the provider's read misses some changes, so that `Rules.rawSource` has to read them. */
  readRaw?: string[]
  /** It is a mount with a config, and reads as missing without that. The plain type finds it, if its `type` is one of these. */
  bare?: { resource: string; types: string[] }
}

/** The server picks the ID, so a create always makes a new object. */
export interface Assigned extends Common {
  kind: 'assigned'
  /** Where `name` is unique: the data source that finds it, the argument for the name, and its error if there is none. */
  byName?: { source: string; argument: string; missing: RegExp }
  /** The attribute with the secret that logs in, which the target's config may have been given. */
  credential?: string
  /** Why it cannot be imported, although the provider would. */
  whyNoImport?: string
  /** Where the provider misreads an object that was made with these inputs, the attributes that it really has. */
  corrected?(attributes: Properties, inputs: Properties): Properties
}

/** It exists only in the state. */
interface Local extends Common {
  kind: 'local'
  /** Its import ID is its secret value. */
  hasSecretId?: boolean
}

/** Nothing says which object a create lands on. */
interface Unclassified extends Common {
  kind: 'unclassified'
}

export type Identity = Named | Assigned | Local | Unclassified

/** What stackhand knows of a provider that its schema does not say. */
export interface Rules {
  identities: Record<string, Identity>
  /** Why each is refused. */
  refusedResources?: Record<string, string>
  refusedDataSources?: Record<string, string>
  /** By name, in any type and at any depth. */
  refusedAttributes?: Record<string, string>
  /** Attributes that are secret, although the schema does not call them sensitive. */
  secretAttributes?: string[]
  /** The same for one resource or data source. */
  secretAttributesIn?: Record<string, string[]>
  /** Attributes that hold a program, into which a template must put no free text. */
  codeAttributes?: string[]
  /** Why a property's text is refused, if it is. */
  faultIn?(attribute: string, text: string, type?: string): string | undefined
  /** Why the server cannot take these properties, if it cannot. `read` gives its answer for a path. */
  faultOnServer?(inputs: Properties, read: (path: string) => Promise<Properties>): Promise<string | undefined>
  /** A type with one of these attributes is inside that mount, and its ID begins with the mount's path. */
  mountAttributes?: string[]
  /** The attributes that say where an ID holds, such as a namespace. */
  place?: string[]
  /** The settings that tell its server from another. The first is required. */
  server?: string[]
  /** A data source that fails unless the server itself answers and accepts the token. */
  witness?: { source: string; arguments: Properties }
  /** A data source that takes an import ID as `path`, and gives the server's own answer as `data_json`. */
  rawSource?: string
  /** How long the credentials last that the plugin derives from these settings. */
  credentialsLastMs?(settings: Properties): number
}

/** The rules as they hold for one resource or data source. */
export function rulesOfType(rules: Rules, type: string): Rules {
  const { faultIn, secretAttributes = [] } = rules
  return {
    ...rules,
    secretAttributes: [...secretAttributes, ...(own(rules.secretAttributesIn, type) ?? [])],
    faultIn: faultIn && ((attribute, text) => faultIn(attribute, text, type)),
  }
}

export const NO_CREDENTIAL = "a request carries no credentials; they belong in the target's config"
