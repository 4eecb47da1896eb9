package explain

import "github.com/unkind/unkind/harness/internal/result/cause"

// kubeletFaults are the causes that keep a kubelet from running at all.
var kubeletFaults = of(cause.CgroupDriverMismatch, cause.SwapEnabled, cause.KubeletBadFlag, cause.CRIDisabled,
	cause.CgroupControllerMissing, cause.CertExpired, cause.InotifyLimit)

const kubeletLog = "journalctl -u kubelet -n 50 --no-pager"

// pause is the sandbox image under any registry.
const pause = `<name>(pause(-\w+)?|pod-infrastructure|(ose|origin)-pod)[:@]`

// oftenRestarted is the columns after a pod's name when it has restarted four times or more within an hour.
const oftenRestarted = `\d/\d \w+ ([4-9]|\d\d+) (\(\w+ ago\) )?[1-5]?\dm`

// proxyRefusal is how Go reports that an HTTP proxy did not pass a request on.
const proxyRefusal = `proxyconnect|authenticationrequired|proxy authentication required|cannotconnect|urlblocked`

// A runtime gives the same answer when its CRI service is off and when it lacks the version of the API that was asked for.
// These tell the two apart.
const (
	unknownAlpha = `unknown service runtime\.v1alpha2\.`
	otherRuntime = `cri-dockerd|crio\.sock`
	// containerdVersion comes before the number in its journal, its --version, a Node's status, and crictl's and Docker's versions.
	containerdVersion = `(starting containerd revision=\w* version=|containerd (containerd\.io|github\.com/containerd/containerd(/v2)?)|` +
		`containerd://|containerd runtimeversion:|containerd: version:)v?`
)

var (
	lacksCRIv1    = says(`unknown service runtime\.v1\.`, `cri v1 (runtime|image) api is not implemented`)
	criNotLoaded  = says(`failed to load plugin.*io\.containerd\.grpc\.v1\.cri`)
	oldContainerd = says(containerdVersion + `1\.[0-5]\.\d`)
)

var nodeSigns = []sign{
	{
		strength: proof, causes: of(cause.CRIDisabled), until: apiIsUp,
		means: "containerd could not load its CRI plugin.",
		seen:  criNotLoaded,
	},
	{
		strength: proof, causes: of(cause.CRIDisabled), until: apiIsUp,
		means: "containerd answers, but does not offer the CRI service.",
		seen:  lacksCRIv1, with: criNotLoaded.or(unknownAlpha, containerdVersion+`(1\.[67]|2\.\d+)\.\d`),
		without: oldContainerd.or(otherRuntime),
	},
	{
		strength: proof, causes: of(cause.CRIDisabled), until: apiIsUp,
		means: "containerd answers, but does not offer the CRI service.",
		seen:  says(unknownAlpha), with: criNotLoaded.or(containerdVersion + `1\.[1-7]\.\d`), without: says(otherRuntime),
	},
	{
		strength: proof, causes: of(cause.VersionSkew), until: apiIsUp,
		means: "The CRI's v1 API is asked for, which takes containerd 1.6 or later, and this one is older.",
		seen:  lacksCRIv1, with: oldContainerd, without: says(unknownAlpha, otherRuntime),
	},
	{
		strength: lead, causes: of(cause.CRIDisabled, cause.VersionSkew), until: apiIsUp, next: "ctr plugins ls | grep cri; ctr version",
		means: "The runtime has its CRI service off, or lacks this version of it: containerd has v1 since 1.6, and no v1alpha2 since 2.0.",
		seen: lacksCRIv1.or(unknownAlpha,
			`(getting status of runtime|get remote runtime typed version)( failed)?: rpc error: code = unimplemented`),
	},
	{
		strength: state, causes: of(cause.CRIDisabled),
		means: "containerd's CRI plugin is disabled.",
		seen: shows(`(^|[^# ] |[^# ])disabled_plugins ?= ?\[[^\]]*\bcri\b`, `io\.containerd\.grpc\.v1 cri \S+ error`).
			unless(`sed -|#disabled`),
	},
	{
		strength: lead, causes: of(cause.CRIDisabled), until: apiIsUp, follows: of(cause.VersionSkew),
		means: "The container runtime does not answer CRI calls.",
		seen: says(`container runtime is not running: output`, `\[error cri\]: (container runtime is not running|could not connect)`,
			`validate cri v1 (runtime|image) api for endpoint`).
			unless(`no such file|connection refused|permission denied|dockershim|cannot connect to the docker`),
	},
	{
		strength: proof, causes: of(cause.SandboxImageWrong),
		means: "The runtime cannot get its pause image, so no pod can start.",
		seen: says(`failed to (get|pull|resolve|inspect) sandbox image`, `(failed|error) (pulling|to pull( and unpack)?) image `+pause,
			`pullimage `+pause+`.*failed`, `unable to pull sandbox image`,
			`error creating pod sandbox.*(initializing source|pulling image) docker://`+pause, `creating pod sandbox with name.*initializing source`,
			`image pull failed for `+pause, `no such image: `+pause, `startcontainer for pod with (errimagepull|imagepullbackoff)`,
			`failed to resolve reference `+pause, `/pause(-\w+)?/manifests/[\w.]+: (dial|proxyconnect|tls|x509|net/http|context|eof|40)`).
			unless(`imagepull\]|config images pull|(fata\[\d+\]|level=fatal msg=) (failed to resolve|pulling image)`),
		without: preflightPullFailed,
	},
	{
		strength: hint, causes: of(cause.SandboxImageWrong),
		means: "The runtime's pause image is not the one that kubeadm pulled.",
		seen:  says(`detected that the sandbox image`),
	},
	{
		strength: proof, causes: of(cause.CgroupDriverMismatch),
		means: "The kubelet and the runtime disagree on the cgroup driver.",
		seen: says(`misconfiguration: kubelet cg`, `cgroup driver: (systemd|cgroupfs) is different`,
			`is different from (docker|the runtime|runtime|cri-o) cgroup driver`, `expected cgroupspath to be of format`,
			`cgroup-parent for systemd cgroup should be a valid slice`,
			`configured with (systemd|cgroupfs) cgroup manager, but (did not receive|received) (systemd )?slice`,
			`cgroup manager conmon and cgroup.*do not match`, `systemd cgroup flag passed, but systemd support`,
			`invalid (systemd )?slice name:? /?kubepods`),
	},
	{
		strength: lead, causes: of(cause.CgroupDriverMismatch),
		means: "The sandboxes of control plane pods are killed and made again.",
		seen:  says(`pod sandbox changed, it will be killed`), without: sandboxFailed,
		with: says(`(stopping container|restarting failed container=?) (etcd|kube-(apiserver|scheduler|controller-manager|proxy))`).
			orShows(`(etcd|kube-apiserver|kube-scheduler|kube-controller-manager)-\S+ <crashing>`),
	},
	{
		strength: lead, causes: of(cause.CgroupDriverMismatch),
		means: "etcd is told to stop while the control plane keeps restarting.",
		seen:  says(`received signal; shutting down`, `received terminated signal, shutting down`), with: controlPlaneCrashes,
	},
	{
		strength: symptom, causes: of(cause.CgroupDriverMismatch), follows: kubeletFaults,
		means: "etcd and kube-proxy, which need little from the rest, have both restarted often in the cluster's first hour.",
		seen:  shows(`etcd-\S+ ` + oftenRestarted), with: shows(`kube-proxy-\S+ ` + oftenRestarted),
	},
	{
		strength: lead, causes: of(cause.CgroupDriverMismatch), with: installFailed,
		means: "The runtime took a systemd slice's name for a folder.",
		seen:  says(`:/(system\.slice/containerd\.service/)?kubepods-(burstable|besteffort)-pod\w+\.slice:cri-containerd:`),
	},
	{
		strength: hint, causes: of(cause.CgroupDriverMismatch),
		means: "The runtime does not use the systemd cgroup driver, which kubeadm's kubelets do.",
		seen:  says(`detected cgroupfs as the docker cgroup driver`, `systemdcgroup ?[=:] ?false`, `cgroup driver: cgroupfs`).unless(`sed -`),
	},
	{
		strength: proof, causes: of(cause.KubeletBadFlag),
		means: "The kubelet refuses one of its options.",
		seen: says(`failed to parse kubelet flag`, `failed to validate kubelet flags`,
			`(kubelet|hyperkube|kubelite|kubelet-wrapper|k3s|rke2)(\[\d+\])?:.*unknown (shorthand )?flag: -`, `server\.go:\d+\] unknown flag: --`,
			`kubelet(\[\d+\])?:.*flag provided but not defined`,
			`unknown flag: --(network-plugin|container-runtime|cni-(bin|conf)-dir|allow-privileged|cadvisor-port|require-kubeconfig|api-servers)`,
			`unknown flag: --(image-pull-progress|dynamic-config-dir|pod-infra-container|azure-container-registry|keep-terminated|docker-endpoint)`,
			`failed to set feature gates from initial flags-based config`, `kubelet(\[\d+\])?:.*unrecognized feature gate`,
			`kubelet(\[\d+\])?:.*invalid argument.* for --`, `--node-labels in the kubernetes\.io namespace must begin`,
			`unknown kubernetes\.io or k8s\.io labels specified with --node-labels`,
			`unknown flag: --(non-masquerade-cidr|experimental-(bootstrap|dockershim|check-node|kernel|mounter))`,
			`unknown flag: --(enable-cadvisor|seccomp-profile-root|cni-cache-dir)`, `(failed to validate|invalid) kubelet configuration`,
			`kubelet(\[\d+\])?:.*cannot set feature gate`, `unknown flag: --[\w-]+ usage: kubelet`),
	},
	{
		strength: lead, causes: of(cause.KubeletBadFlag),
		means: "A component exits over a feature gate that its version does not have. It may be the kubelet.",
		seen:  says(`server\.go:\d+\] unrecognized feature gate`),
	},
	{
		strength: lead, causes: of(cause.KubeletBadFlag),
		means: "A program refuses an option, and the kubelet is not running.",
		seen:  says(`unknown flag: --`, `flag provided but not defined`, `unrecognized feature gate`), with: kubeletExits,
	},
	{
		strength: proof, causes: of(cause.SwapEnabled),
		means: "The kubelet refuses to run with swap on.",
		seen: says(`running with swap on is not`, `failed to run kubelet: running with sw`, `\[error swap\]`,
			`please disable swap!? or set --fail-swap-on`, `/proc/swaps contained:`, `assertion: ansible_swaptotal_mb == 0`).
			unless(`\[warning swap\]|\[preflight\] warning`),
	},
	{
		strength: hint, causes: of(cause.SwapEnabled),
		means: "Swap is on.",
		seen: says(`\[warning swap\]`, `warning: running with swap on`, `swap is on swapinfo`).orShows(`swap: [1-9][\d.,]*[gmk]?i?b? \d`,
			`^/\S+ (file|partition) \d\S* \d\S* -?\d+$`),
	},
	{
		strength: proof, causes: of(cause.CgroupControllerMissing),
		means: "A cgroup controller that Kubernetes needs is not available.",
		seen: says(`failed to find (memory|pids|cpu) cgroup`, `failed to find cpuset cgroup \(v2\)`,
			`(fata\[|level=fatal).*failed to find cpuset cgroup`, `missing (required )?cgroups: (memory|cpu|pids|devices|freezer)`,
			`following cgroup subsystem not mounted`, `cgroups_(memory|cpu|cpuset|cpuacct|pids|devices): missing`,
			`mountpoint for (memory|cpu|cpuset|pids|devices)? not found`, `failed to find subsystem mount for required subsystem`,
			`cgroup \[?<name>\]? has some missing (controllers|paths)`, `requires setting systemd property delegate=yes`,
			`controller needs to be delegated`, `requires cgroup controllers`, `controller (memory|cpu|cpuset|pids) is not available`,
			`the memory cgroup is not enabled`, `(memory|cpu|cpuset|pids) cgroup controller not found`,
			`open /proc/(self/cgroup|cgroups): no such file`, `cgroups?: (cgroup mountpoint does not exist|cannot find cgroup mount destination)`,
			`(memory\.(max|limit_in_bytes)|cpu\.(weight|max|cfs_period_us|cfs_quota_us)|pids\.max|cpuset\.cpus): no such file`).
			unless(`\[info\]|\[warning |cadvisor|stats`),
	},
	{
		strength: hint, causes: of(cause.CgroupControllerMissing),
		means: "The kernel lacks a cgroup controller.",
		seen: says(`failed to find (memory|cpuset) cgroup`, `no (memory limit|cpuset) support`, `does not support (cgroup )?memory limit`,
			`cgroup_disable=memory`, `cgroup does not allow setting memory`).orShows(`\bmemory \d+ \d+ 0$`),
	},
	{
		strength: proof, causes: of(cause.InotifyLimit),
		means: "No more inotify instances or watches are left.",
		seen: says(`(inotify|fsnotify).*(too many open files|no space left on device)`, `limit for number of file watchers reached`,
			`(file|fs|directory|dir) ?watcher.*too many open files`, `(creat\w+|new|start\w*) (a )?(new )?watcher.*too many open files`,
			`failed to allocate (directory watch|manager object).*too many open files`, `inotify (watch|instance)(es|s)? limit reached`,
			`user limit of inotify (watches|instances) reached`, `unable to create inotify`,
			`failed to start cadvisor.*(inotify|too many open files)`, `failed complete: too many open files`,
			`(to directory watch|failed to watch|unable to watch).*no space left`),
	},
	{
		strength: lead, causes: of(cause.InotifyLimit),
		means: "A component exits with \"too many open files\".",
		seen: says(`command failed.*too many open files`, `error: too many open files`, `(kubelet|kube-proxy|containerd).*too many open files`).
			unless(`accept|socket`),
	},
	{
		strength: symptom, causes: of(cause.InotifyLimit, cause.CgroupControllerMissing), next: "docker logs NODE_CONTAINER",
		means: "A kind node did not come up.",
		seen:  says(`could not find a log line that matches reached target`, `✗ joining (worker|more control-plane) nodes`),
	},
	{
		strength: proof, causes: of(cause.DiskPressure),
		means: "The node is short of disk.",
		seen: says(`node (was|is) low on resource: \[?(ephemeral-storage|nodefs|imagefs|inodes|diskpressure)`,
			`node ha[sd] conditions?: \[?[a-z]*diskpressure`, `nodehasdiskpressure`, `kubelethasdiskpressure`,
			`(had|untolerated) taint \{node\.kubernetes\.io/disk-pressure`,
			`(attempting to reclaim|must evict pod\(s\) to reclaim) (resourcename=)?(ephemeral-storage|nodefs|imagefs|inodes)`,
			`taints:.*node\.kubernetes\.io/disk-pressure:noschedule($|[^o])`, `node\(s\) had disk pressure`, `nodeunderdiskpressure`,
			`(pull|unpack|extract|register layer)\w*.*write /<name>: no space left on device`).orShows(`(diskpressure|outofdisk) true\b`),
	},
	{
		strength: lead, causes: of(cause.DiskPressure),
		means: "A disk is full or nearly so.",
		seen: says(`no space left on device`, `freediskspacefailed`, `failed to garbage collect required amount of images`,
			`disk usage on image filesystem is (over|at)`, `is (nearly )?out of disk space`).orShows(`\d/\d evicted \d`).
			unless(`inotify|watch|cgroup|keyring|session key`),
		follows: of(cause.InotifyLimit),
	},
	{
		strength: hint, causes: of(cause.DiskPressure),
		means: "The root file system is over the eviction threshold.",
		seen:  shows(`/dev/\S+ \S+ \S+ \S+ (8[5-9]|9\d|100)% /(var\S*)?$`),
	},
	{
		strength: proof, causes: of(cause.ClockSkew),
		means: "A certificate or token was issued in what this machine takes for the future.",
		seen: says(`current time [\dtz:+.-]+ is before`, `certificate is not valid yet`, `release file for <name> is not valid yet`,
			`signature not yet current`, `token (is not valid yet|used before issued|not valid yet|issued in the future)`,
			`certificate is not yet valid`),
	},
	{
		strength: lead, causes: of(cause.ClockSkew, cause.CertExpired), next: "date -u; kubeadm certs check-expiration",
		means:   "A machine that is being set up finds the cluster's certificate outside its dates.",
		seen:    says(`(cluster-info|/cacerts|\[discovery\]|failed to check server version).*certificate has expired or is not yet`),
		follows: of(cause.CertExpired),
	},
	{
		strength: lead, causes: of(cause.ClockSkew),
		means: "etcd's members disagree on the time.",
		seen:  says(`clock difference against peer`, `prober found high clock drift`),
	},
	{
		strength: hint, causes: of(cause.ClockSkew),
		means: "The clock is not synchronised.",
		seen: says(`(system clock|ntp) synchronized: no`, `clock skew detected`, `s in the future`).
			orShows(`(running|pending|ready\S* \S+) (\d+ )?<invalid>`),
	},
	{
		strength: proof, causes: of(cause.ProxyNoProxy),
		means: "A request for a cluster address went to an HTTP proxy.",
		seen: says(`https://<host>(<api-port>|:10250|:2379)[^,;]*?: (`+proxyRefusal+`|forbidden($|[^:(])|tunnel connection failed)`,
			`https://(<api-service>|<name>\.svc)[^,;]*?: (proxyconnect|forbidden($|[^:(])|proxy authentication required|cannotconnect)`,
			`unable to connect to the server: (`+proxyRefusal+`|forbidden)`,
			`https?://(localhost|127\.0\.0\.1):\d+[^,;]*?: proxyconnect`).unless(`is forbidden|forbidden:`),
	},
	{
		strength: lead, causes: of(cause.ProxyNoProxy, cause.APIEndpointUnavailable), until: apiIsUp,
		means: "A request for a cluster address got a proxy's kind of answer.",
		seen: says(`https://(<host>(<api-port>|:10250)|<api-service>|<name>\.svc)[^,;]*?: (service unavailable|bad gateway|gateway time-?out)`,
			`unable to connect to the server: (service unavailable|bad gateway|gateway time-?out)`,
			`received http code (403|407|50\d) from proxy after connect`, `err_(access_denied|connect_fail|dns_fail)`,
			`(<api-port>|:10250|<api-service>|unable to connect to the server)[^,;]*?: `+
				`(tls: (first record does not look like|oversized record)|malformed http)`,
			`(error from server|an error on the server).*<(!doctype )?html.*(squid|proxy|gateway)`),
	},
	{
		strength: symptom, causes: of(cause.ProxyNoProxy), follows: of(cause.ImagePullFailure, cause.SandboxImageWrong),
		means: "A request went to an HTTP proxy, and failed there.",
		seen:  says(`proxyconnect tcp`, `proxy authentication required`).unless(`/v[12]/|kubernetes version|stable`),
	},
	{
		strength: lead, causes: of(cause.ProxyNoProxy),
		means: "A proxy refused Ansible's request, in a task that calls the cluster.",
		seen:  says(`tunnel connection failed`, `proxyerror\(`), with: says(`https://<host>(<api-port>|:10250|:2379)/`, `, port=(6443|8443)\)`),
	},
	{
		strength: lead, causes: of(cause.ProxyNoProxy),
		means: "kubeadm warned that cluster addresses go through a proxy, and then failed.",
		seen:  says(`\[warning httpproxy\]`, `warning: connection to https://<host> uses proxy`), with: kubeadmLostAPI,
	},
	{
		strength: hint, causes: of(cause.ProxyNoProxy),
		means: "An HTTP proxy is set.",
		seen:  says(`\[warning httpproxy(cidr)?\]`, `https?_proxy[=:] ?https?://`, `no_proxy environment does not include`),
	},
	{
		strength: proof, causes: of(cause.NodeIPWrong),
		means: "The kubelet's node address is not one of the machine's.",
		seen: says(`node ip:? <host> not found in the host's network interfaces`, `failed to validate (secondary)?nodeip`,
			`failed to get node address from cloud provider that matches ip`, `nodeip can't be loopback`,
			`assertion: \(?ip in ansible_all_ipv4_addresses`, `nodeip can't be a (multicast|link-local)`),
	},
	{
		strength: lead, causes: of(cause.NodeIPWrong),
		means: "The API server reached a kubelet that does not run the pod, or looked for one at a NAT address.",
		seen: says(`unable to upgrade connection: pod does not exist`, `could not find the requested resource \( pods/log`,
			`(10\.0\.2\.15|172\.17\.0\.1):10250`, `no preferred addresses found`, `dial tcp: lookup <name> on <host>:53.*:10250`,
			`:10250/<name>.*dial tcp: lookup <name>.*no such host`, `error dialing backend: dial tcp: lookup`, `can't get ip address of node`),
		follows: of(cause.CloudProviderTaint),
	},
	{
		strength: lead, causes: of(cause.NodeIPWrong, cause.APIEndpointUnavailable, cause.CNIWrongInterface), until: apiIsUp,
		means: "Other machines are sent to a control plane's NAT address.",
		seen:  says(`cluster-info.*dial tcp 10\.0\.2\.15<api-port>`, `kubeadm join 10\.0\.2\.15:6443`), with: installFailed,
	},
	{
		strength: symptom, causes: of(cause.NodeIPWrong, cause.HostFirewall), next: "kubectl get nodes -o wide; nc -zv -w 3 NODE_IP 10250",
		means: "No kubelet listens at a node's address.",
		seen:  says(`(error from server|error dialing backend).*:10250<dial> connection refused`), follows: kubeletFaults,
	},
	{
		strength: proof, causes: of(cause.NodeIdentityConflict),
		means: "The node's name is taken, or is not the name in its credentials.",
		seen: says(`node password (rejected|validation failed)`, `duplicate hostname or contents of`,
			`a node with name <name> and status <name> already exists`, `node <name> (is not allowed to|cannot) modify node`,
			`can only access (node lease|csinode) with the same name as the requesting node`, `unable to verify (hash|password) for node`,
			`duplicate node name found`, `join etcd cluster due to duplicate`, `node <name> cannot read <name>, only its own node object`,
			`node <name> can only (create|update|delete|evict) pods? <few>with spec\.nodename`, `previously <name> had externalid`),
	},
	{
		strength: lead, causes: of(cause.NodeIdentityConflict), follows: kubeletFaults,
		means: "The node goes by a name that is taken, or by another than the installer expects.",
		seen: says(`(crisocket|mark-?control-plane|marking (the )?(master|control-plane))[^,;]*?nodes <name> not found`,
			`unable to register node.*nodes <name> already exists`, `(node|serving-kubelet|client-kubelet)\.crt\)?:? 403 forbidden`),
	},
	{
		strength: proof, causes: of(cause.LeftoverInstallState), notAfter: kubeadmGotFar,
		means: "The install found files or ports that an earlier one left in use.",
		seen: says(`\[error fileavailable-`, `\[error diravailable-`, `\[error port-(1025[1279]|23(79|80))\]`,
			`/etc/kubernetes/(manifests/<name>\.yaml|kubelet\.conf|pki/ca\.crt|admin\.conf)(, it)? already exists`,
			`(/var/lib/etcd|/var/lib/kubelet|/etc/kubernetes(/manifests|/pki)?) is not empty`,
			`newer than datastore and could cause a cluster outage`,
			`node\(s\) already exist for a cluster with the name`, `a kubeconfig file <name> exists already but has got the wrong`).
			unless(`\[warning (file|dir)available`),
	},
	{
		strength: lead, causes: of(cause.LeftoverInstallState), notAfter: kubeadmGotFar,
		means: "kubeadm was told to ignore what an earlier install left, and then failed.",
		seen:  says(`\[warning (file|dir)available-`), with: says(`error execution phase`, `couldn't initialize a kubernetes cluster`),
	},
	{
		strength: lead, causes: of(cause.LeftoverInstallState, cause.StaleCredentials),
		means: "etcd does not accept the certificates that this install made.",
		seen: says(`:2379/health: remote error: tls: bad certificate`,
			`:2379/health: (tls: failed to verify certificate: )?x509: certificate signed by unknown`),
		until: etcdIsUp,
	},
	{
		strength: lead, causes: of(cause.LeftoverInstallState), until: apiIsUp, notAfter: kubeadmGotFar,
		means: "A port that Kubernetes needs is taken.",
		seen: says(`\[error port-\d+\]`, `fatal errors occurred: port \d+ is in use`, `port (6443|1025\d|23(79|80)) is (already )?in use`,
			`listen tcp [\d.:\[\]]*:(6443|6444|1025\d|10248): bind: address already in use`,
			`the container name /?(kube|service-sidekick)<name> is already in use`, `:6443 failed: port is already allocated`,
			`required for the containerd socket already exists`).unless(`\[warning port-`),
	},
	{
		strength: vague, causes: kubeletFaults, next: kubeletLog, until: apiIsUp,
		means: "The kubelet is not running.",
		seen:  kubeletDown,
	},
}

var (
	// kubeadmGotFar is a failure after kubeadm has written files and started pods, which a second try then finds.
	kubeadmGotFar = says(`error execution phase (wait-control-plane|mark-control-plane|upload-|addon|bootstrap-token|kubelet-)`,
		`couldn't initialize a kubernetes cluster`)
	kubeletDown = says(`the kubelet is not healthy after`, `it seems like the kubelet isn't running or healthy`,
		`:(10248|10255)<dial> connection refused`, `service \[kubelet\] is not healthy`, `failed to verify healthcheck.*:10248`,
		`failed while waiting for the kubelet to start`, `kubelet exited`)
	// A kubelet exits in a loop until kubeadm has written its files, so that is no failure in itself.
	kubeletExits        = kubeletDown.or(`kubelet\.service: (main process exited|failed with result)`, `kubelet\.service entered failed state`)
	kubeadmLostAPI      = controlPlaneNeverCame.or(`couldn't validate the identity of the api server`, `failed to request cluster-?info`)
	controlPlaneCrashes = says(`restarting failed container=(etcd|kube-apiserver|kube-scheduler|kube-controller-manager|kube-proxy)`).
				orShows(`(etcd|kube-apiserver|kube-scheduler|kube-controller-manager)-\S+ <crashing>`)
)
