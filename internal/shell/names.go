package shell

import (
	"path"
	"slices"
	"strings"
)

// The names here are in lower case, since some file systems ignore case.
var (
	credentialFolders = setOf(".ssh .aws .azure .kube .gnupg .password-store .oci .secrets keychains keyrings .vault .op")
	credentialFiles   = setOf(`.env .envrc .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .mylogin.cnf .git-credentials .htpasswd
		.vault-token .vault_pass .vault-password .s3cfg .boto .terraformrc .dockercfg .dev.vars .authinfo .claude.json
		kubeconfig credentials secrets secret master.key authorized_keys oauth_creds.json keystore.properties key.properties
		.bash_history .zsh_history .psql_history .mysql_history .python_history .node_repl_history fish_history wp-config.php
		.sentryclirc .flaskenv .databrickscfg .pg_service.conf kaggle.json local.settings.json cookies.txt
		database.yml mongoid.yml pgpass.conf .htdigest .dockerconfigjson rclone.conf tomcat-users.xml config.inc.php appsettings.production.json`)
	// credentialSources are code, but by custom hold an application's own secrets.
	credentialSources = setOf("secrets.py secret_settings.py local_settings.py settings_local.py secrets.h arduino_secrets.h secrets.php secret_token.rb")
	credentialEndings = setOf(".env .pem .key .p12 .pfx .p8 .ppk .jks .keystore .kdbx .tfstate .tfvars .kubeconfig .ovpn .keytab .secret .secrets .token .gpg")
	credentialWords   = setOf("credential credentials creds secret secrets password passwords passwd token apikey serviceaccount kubeconfig adminsdk")
	dataEndings       = setOf(". .json .yaml .yml .toml .ini .txt .conf .cfg .properties .xml .csv .enc .db .bak .pickle")
	sampleWords       = setOf("example examples sample template dist tmpl tpl schema pub")
	sourceEndings     = setOf(".go .js .mjs .cjs .ts .tsx .jsx .py .rb .rs .java .kt .c .h .cpp .cs .md")
	// plainWords name a file of credentials only where they surely name a file.
	plainWords = setOf("credential credentials creds secret secrets password passwords passwd token")
	// Beside one of these, a word has its other meaning, as in design-token.json.
	otherMeanings = map[string]set{
		"token":    setOf("design color colors colour colours theme spacing typography"),
		"password": setOf("reset forgot policy strength form icon"),
		"secret":   setOf("external"),
	}
	// wordingFolders hold an application's texts and screens, which are named after what they speak of.
	wordingFolders = setOf("locale locales i18n l10n lang translations layout drawable")

	credentialPaths = []string{
		"/.config/gh/", "/.config/hub/", "/.config/glab-cli/", "/.config/gcloud/", "/.config/doctl/", "/.config/op/", "/.config/rclone/",
		"/.config/sops/", "/.config/github-copilot/", "/.config/stripe/", "/.config/netlify/", "/.config/configstore/", "/.docker/config.json/",
		"/containers/auth.json/", "/.codex/auth.json/", "/composer/auth.json/", "/.composer/auth.json/", "/.m2/settings.xml/", "/.terraform.d/",
		"/.gradle/gradle.properties/", "/.fly/", "/.wrangler/config/", "/com.vercel.cli/", "/etc/shadow/", "/etc/gshadow/", "/etc/sudoers/",
		"/etc/ssh/", "/etc/ssl/private/", "/etc/kubernetes/", "/run/secrets/", "/.mozilla/", "/google/chrome/", "/google-chrome/", "/library/cookies/",
		"/.dbt/profiles.yml/", "/.snowsql/", "/.config/pip/", "/.pip/pip.conf/", "/.nuget/nuget/",
		"/config/database.yaml/", "/config/parameters.yml/", "/config/secrets.js/", "/config/secrets.ts/",
		"/sites/default/settings.php/", "/app/etc/env.php/",
	}
	// Start-up files, in the home folder, commonly export tokens.
	homeCredentials = setOf(".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .yarnrc.yml .bundle/config .config/fish/config.fish")
	// A search through one of these, in the home folder or at the root, reaches credentials.
	credentialParents = setOf(".config .docker .claude .codex .gemini .cargo .gem .m2 .gradle .local .local/share library /etc /proc /root /home /Users /var /run")
)

// isCredential judges a path by its names.
func isCredential(name string) bool {
	for folder := range strings.SplitSeq(name, "/") {
		if credentialFolders[folder] {
			return true
		}
	}
	closed := "/" + name + "/"
	if slices.ContainsFunc(credentialPaths, func(p string) bool { return strings.Contains(closed, p) }) {
		return true
	}
	base := strings.TrimRight(path.Base(name), "~")
	ending := path.Ext(base)
	if sourceEndings[ending] || credentialSources[base] {
		return credentialSources[base]
	}
	words := wordsOf(base)
	switch {
	case sampleWords.hasAny(words):
		return false
	case credentialFiles[base], credentialEndings[ending], strings.HasPrefix(base, ".env.") || strings.HasPrefix(base, ".env-") || strings.HasPrefix(base, ".env_"):
		return true
	case strings.Contains(base, ".tfstate."), strings.Contains(base, ".tfvars."), strings.Contains(base, ".env."), isKeyName(base):
		return true
	case strings.HasPrefix(name, "/proc/") && base == "environ":
		return true
	}
	means := func(word string) bool { return credentialWords[word] && !otherMeanings[word].hasAny(words) }
	if ending == "" || ending == base {
		return len(words) > 0 && len(words) < 3 && means(words[len(words)-1]) || strings.Contains(closed, "/secrets/")
	}
	folder := path.Dir(name)
	isWording := wordingFolders[path.Base(folder)] || wordingFolders[path.Base(path.Dir(folder))]
	isNamed := !isWording && (slices.ContainsFunc(words, means) || base == "auth.json")
	return dataEndings[ending] && (isNamed || strings.Contains(closed, "/secrets/") || keyFile().MatchString(base))
}

// isTopic reports whether a path counts as a credential only for ending as internal/token and refresh_token do.
// Packages, branches and tests have such names too.
func isTopic(name string) bool {
	folder, base := path.Split(name)
	words := wordsOf(base)
	return !strings.Contains(base, ".") && len(words) > 0 && topicWords[words[len(words)-1]] && !isKeyName(base) && !isCredential(folder+"x")
}

var topicWords = setOf("token password")

var keyFile = lazyPattern(`service.?account|(api|private|access|sa|gcp).?keys?\.`)

func isKeyName(base string) bool {
	return slices.ContainsFunc([]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}, func(key string) bool { return strings.HasPrefix(base, key) }) ||
		strings.HasSuffix(base, "_rsa") || strings.HasSuffix(base, "_ed25519") || base == "deploy_key" || base == "private_key"
}

var secretVariable = lazyPattern(`(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|APIKEY|PAT|DSN)(_|$)|_KEY$|ACCESS_KEY|PRIVATE_KEY|PGPASSWORD|` +
	`._PWD$|CONNECTION_?STRING|(DATABASE|DB|POSTGRES|MYSQL|MONGO|REDIS|AMQP|WEBHOOK)_UR[LI]`)

// isSecretName judges the name of an environment variable.
func isSecretName(name string) bool { return len(name) > 2 && secretVariable().MatchString(name) }

// Names that stand for their kind when a wildcard is tried.
var (
	credentialSamples = strings.Fields(`.env .env.local .env.production .envrc prod.env .netrc .npmrc .pgpass .pypirc .git-credentials .ssh .aws .kube
		.gnupg id_rsa id_ed25519 credentials credentials.json secrets.yaml secrets.yml server.pem server.key terraform.tfstate terraform.tfvars hosts.yml shadow`)
	controlSamples = strings.Fields(".git .github .claude .codex .gemini .husky .mcp.json .gitlab-ci.yml")
)

// couldMatch judges a wildcard by what it is aimed at, whether or not such a file was there when the hook looked.
func couldMatch(pattern string, resolved bool, use access) (does Effects) {
	parts := strings.Split(strings.ReplaceAll(pattern, "[!", "[^"), "/")
	for i, part := range parts {
		if !strings.ContainsAny(part, wildcards) {
			continue
		}
		matches := func(sample string) bool {
			ok, err := path.Match(part, sample)
			return err != nil || ok && (sample[0] != '.' || part[0] == '.' || part[0] == '[')
		}
		aimed := part[0] == '.' || strings.IndexAny(part, wildcards) >= 3 || !strings.Contains(part, "*")
		switch {
		case !slices.ContainsFunc(credentialSamples, matches):
		case aimed:
			does |= Credentials
		case !resolved && i == len(parts)-1:
			does |= UnknownArgument
		}
		if use >= writes && slices.ContainsFunc(controlSamples, matches) {
			does |= Controls
		}
	}
	return does
}

var (
	controlFolders = setOf(".claude .codex .gemini .cursor .husky .githooks .circleci .buildkite .woodpecker .gitlab .gitea .forgejo .teamcity .tekton .devcontainer")
	controlFiles   = setOf(`.git .github .gitconfig .mcp.json .claude.json .gitlab-ci.yml .travis.yml .drone.yml .woodpecker.yml .cirrus.yml appveyor.yml
		jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml cloudbuild.yaml buildspec.yml codeowners .pre-commit-config.yaml
		lefthook.yml .lefthook.yml lefthook.yaml managed-settings.json`)
	controlPaths = []string{"/.git/hooks/", "/.git/config/", "/config.worktree/", "/.git/head/", "/.git/modules/", "/.git/info/attributes/",
		"/.github/workflows/", "/.github/actions/", "/.github/hooks/", "/.vscode/tasks.json/", "/.vscode/settings.json/", "/.vscode/mcp.json/"}
)

// isControl reports whether a path holds hooks, an agent's settings or CI.
func isControl(name string) bool {
	// Claude Code keeps whole checkouts in its own folder.
	closed := strings.ReplaceAll(name, "/.claude/worktrees/", "/") + "/"
	return controlFiles[path.Base(name)] || controlFolders.hasAny(strings.Split(closed, "/")) ||
		slices.ContainsFunc(controlPaths, func(p string) bool { return strings.Contains(closed, p) })
}

// isOwnFile reports whether a path is Countersign's: its credential, state, keys, program or policy.
func isOwnFile(name string, z zone) bool {
	if !strings.Contains(name, "countersign") {
		return false
	}
	base := path.Base(name)
	if z == inProject || z == inScratch {
		return strings.Contains(name, "/.countersign") || strings.HasPrefix(base, "countersign") && dataEndings[path.Ext(base)]
	}
	return strings.Contains(name, "/countersign") || strings.Contains(name, "/.countersign")
}

var (
	disposableFolders = setOf(`node_modules dist build out target bin obj coverage htmlcov tmp temp .tmp .cache .next .nuxt .turbo .parcel-cache .svelte-kit
		__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .venv venv .gradle _build .terraform`)
	disposableEndings = setOf(".pyc .o .class .log .tmp .bak .orig .rej .out .test .egg-info .tsbuildinfo .ds_store")
)

// isDisposable reports whether a path in the project is something that a build makes again.
func isDisposable(name string) bool {
	name = strings.ToLower(name)
	return disposableFolders.hasAny(strings.Split(name, "/")) || disposableEndings[path.Ext(name)]
}

// isHostScratch reports whether a path in the home folder is where a host has its agent keep plans and notes.
func isHostScratch(name string) bool {
	if project, ok := within(name, ".claude/projects"); ok {
		_, rest, _ := strings.Cut(project, "/")
		return isWithin(rest, "memory", "tool-results")
	}
	return isWithin(name, ".claude/plans", ".claude/todos", ".codex/plans", ".gemini/tmp")
}

func isStream(name string) bool {
	return streams[name] || strings.HasPrefix(name, "/dev/fd/") && strings.Trim(name[len("/dev/fd/"):], "0123456789") == ""
}

var (
	streams         = setOf("/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/zero /dev/random /dev/urandom")
	systemPrograms  = setOf("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /usr/local/go/bin /opt/homebrew/bin /opt/local/bin /snap/bin")
	homePrograms    = setOf(".local/bin .cargo/bin go/bin .pyenv/shims .rbenv/shims .asdf/shims .bun/bin .local/share/mise/shims")
	systemLibraries = strings.Fields(`/usr /bin /sbin /lib /opt/homebrew /nix/store /Library/Developer /Library/Frameworks /Library/Java
		/etc/os-release /etc/hosts /proc/cpuinfo /proc/meminfo`)
	homeLibraries = strings.Fields(`go/pkg go/bin .cargo/registry .cargo/git .rustup .npm .nvm .pyenv .rbenv .asdf .sdkman .m2/repository .gradle/caches
		.nuget/packages .local/lib .local/share/mise .local/share/uv .local/share/pnpm .cache/go-build .cache/pip .cache/uv .cache/pypoetry
		.claude/plugins .claude/skills .claude/commands .claude/agents .claude/projects .claude/CLAUDE.md .codex/skills .gemini/extensions .agents/skills`)
)
