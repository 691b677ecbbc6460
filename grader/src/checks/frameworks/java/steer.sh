# Runs `JAVA ARGUMENTS...`, with grader's classes in it if it starts JUnit. Only now is the class path known.
here=${0%/*} classes=$GRADER_JUNIT_CLASSES java=$1
PATH=${PATH//"$here/bin:"/}
whole=("$@") options=() path=${CLASSPATH:-.} main=
shift
while [[ $# -gt 0 && -z $main ]]; do
    case $1 in
    -cp | -classpath | --class-path) path=$2 && shift ;;
    --class-path=*) path=${1#*=} ;;
    -jar) path=$2 main=$2 && shift ;;
    -p | --module-path | --add-modules | --add-opens | --add-exports | --add-reads) options+=("$1" "$2") && shift ;;
    -*) options+=("$1") ;;
    *) main=$1 ;;
    esac
    shift
done

case ${main##*/} in
org.junit.runner.JUnitCore) sources=("$here"/{Events,Junit4}.java) main=grader.Junit4 ;;
org.junit.platform.console.ConsoleLauncher | *junit*.jar | *console*.jar)
    sources=("$here"/{Events,Junit5}.java) main=org.junit.platform.console.ConsoleLauncher
    options+=(-Djunit.jupiter.extensions.autodetection.enabled=true -Djunit.{jupiter,vintage}.execution.parallel.enabled=false)
    ;;
*) exec "${whole[@]}" ;;
esac

if [[ ! -e $classes/${sources[1]##*/}.done ]]; then
    # No source file or annotation processor on the class path may take part.
    "${java%java}javac" -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -sourcepath "$classes" -cp "$path" -d "$classes" "${sources[@]}" || exit
    : >"$classes/${sources[1]##*/}.done"
fi
exec "$java" "${options[@]}" -Dgrader.chosen="$here/chosen.txt" -cp "$classes:$path" "$main" "$@"
